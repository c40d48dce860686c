from smr_tools.commands._options import DEFAULT_STATE_DIR, StateDirOption


def command(state_dir: StateDirOption = DEFAULT_STATE_DIR) -> None:
    """List the keys that the box trusts, with their fingerprints."""
    from smr_edge.bundles.signing import fingerprint, load_public_key
    from smr_edge.bundles.trust import TrustedKeys
    from smr_edge.core.errors import InputError

    files = TrustedKeys(state_dir).files()
    for path in files:
        try:
            print(f"{path.stem:<20} {fingerprint(load_public_key(path))}")
        except (InputError, OSError) as error:
            print(f"{path.stem:<20} unusable: {error}")
    if not files:
        print(f"{state_dir} trusts no keys, so no signature is checked.")
