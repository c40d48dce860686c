"""Changing values in a user's YAML file with ruamel.yaml, so that its comments stay."""

import io
import re
import shutil
import sys
from collections import Counter
from pathlib import Path
from typing import Any

import yaml
from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq
from ruamel.yaml.error import CommentMark, YAMLError
from ruamel.yaml.representer import RoundTripRepresenter
from ruamel.yaml.scalarfloat import ScalarFloat
from ruamel.yaml.scalarstring import SingleQuotedScalarString
from ruamel.yaml.tokens import CommentToken
from ruamel.yaml.util import load_yaml_guess_indent

from smr_edge.core.errors import InputError
from smr_edge.core.files import replacing
from smr_edge.core.text import decode_text

# Comments and directives down to a `---` line.
_PREAMBLE = re.compile(r"(?:[ \t]*(?:[#%].*)?\n)*---[ \t]*(?:#.*)?\n")
_RESOLVER = yaml.resolver.Resolver()
_BLOCK_TYPES = (CommentedMap, CommentedSeq)


class EditableYaml:
    """A YAML file that `load_yaml` has accepted. Change `content`, then call `save` or `edited_text`.

    Keys and list items may be changed or added, but not removed.
    """

    def __init__(self, path: Path) -> None:
        self._path = path
        text = decode_text(path.read_bytes(), str(path))
        self._newline = "\r\n" if "\r\n" in text else "\n"
        self._text = text.replace("\r\n", "\n").removesuffix("\n") + "\n"
        self._original = yaml.load(self._text, yaml.CSafeLoader)
        self.content: dict[str, Any] = _unshared(self._original)

    def edited_text(self) -> str:
        """The file's text with the changes. An InputError if that would lose a comment or alter a value."""
        if self.content == self._original:
            return self._text
        head, body, tail = _split_outer_comments(self._text)
        try:
            text = head + _round_trip(body, self._original, self.content) + tail
            reads_as_wanted = yaml.load(text, yaml.CSafeLoader) == self.content
        except (YAMLError, yaml.YAMLError) as error:
            raise InputError(f"{self._path}: cannot be changed in place: {error}") from None
        if not reads_as_wanted:
            raise InputError(
                f"{self._path}: a value that must change is shared through an alias; "
                "write out its anchors (&) and aliases (*)"
            )
        self._check_comments_kept(text)
        return text

    def save(self, out: Path | None = None) -> None:
        """Write the changed file in one step, to `out` or over itself, with its line ends and permissions."""
        if out is None and self.content == self._original:
            return
        text, target = self.edited_text(), (out or self._path).resolve()
        with replacing(target) as scratch:
            scratch.write_text(text, encoding="utf-8", newline=self._newline)
            if target.exists():
                shutil.copymode(target, scratch)

    def _check_comments_kept(self, edited: str) -> None:
        comments = _comments(self._text)
        lost = Counter(comments.values()) - Counter(_comments(edited).values() if comments else ())
        for line, comment in comments.items():
            if comment in lost:
                raise InputError(
                    f"{self._path}, line {line}: this comment would be lost, so nothing was written; "
                    "move it out of its [...] or {...}, to a line of its own above the key"
                )


class _Representer(RoundTripRepresenter):
    """Writes a float so that `load_yaml` reads the same number: 1e-07 is text in YAML 1.1, 1.0e-07 is not."""

    def represent_exact_float(self, value: float) -> Any:
        if isinstance(value, ScalarFloat):  # the user's own spelling, which ruamel.yaml may round
            node = self.represent_scalar_float(value)
            if float(node.value) == value:
                return node
        exact = yaml.representer.SafeRepresenter().represent_float(float(value))
        return self.represent_scalar(exact.tag, exact.value)


_Representer.add_representer(float, _Representer.represent_exact_float)
_Representer.add_representer(ScalarFloat, _Representer.represent_exact_float)


def _split_outer_comments(text: str) -> tuple[str, str, str]:
    """The comments above a `---`, the document, and the comments that end the file.

    ruamel.yaml drops the first, and in some layouts the last.
    """
    head = match[0] if (match := _PREAMBLE.match(text)) else ""
    lines = text.removeprefix(head).splitlines(keepends=True)
    end = len(lines)
    while end > 0 and lines[end - 1].startswith(("#", "\n")):
        end -= 1
    return head, "".join(lines[:end]), "".join(lines[end:])


def _unshared(value: Any) -> Any:
    """A deep copy in which no two places hold the same object, as they do after an alias."""
    if isinstance(value, dict):
        return {key: _unshared(item) for key, item in value.items()}
    return [_unshared(item) for item in value] if isinstance(value, list) else value


def _comments(text: str) -> dict[int, str]:
    """Each comment by its line number. A `#` within a value starts none."""
    if "#" not in text:
        return {}
    values_end: dict[int, int] = {}  # by line: the column at which its last value ends
    for token in yaml.scan(text, yaml.CSafeLoader):
        if isinstance(token, yaml.ScalarToken) and token.start_mark and token.end_mark:
            values_end |= dict.fromkeys(range(token.start_mark.line, token.end_mark.line), sys.maxsize)
            values_end[token.end_mark.line] = token.end_mark.column
    comments = {}
    for index, line in enumerate(text.splitlines()):
        start = line.find("#", values_end.get(index, 0))
        if start >= 0:
            comments[index + 1] = line[start:].rstrip()
    return comments


def _without_false_items(text: str) -> str:
    """The text with a `+` for each `-` that opens a line within a long value, which is not a list item."""
    lines = text.splitlines(keepends=True)
    for token in yaml.scan(text, yaml.CSafeLoader):
        if isinstance(token, yaml.ScalarToken) and token.start_mark and token.end_mark:
            for index in range(token.start_mark.line + 1, token.end_mark.line + bool(token.end_mark.column)):
                lines[index] = re.sub(r"^( *)- ", r"\1+ ", lines[index])
    return "".join(lines)


def _round_trip(text: str, old: dict[str, Any], new: dict[str, Any]) -> str:
    """Load the text with its comments, change it from `old` to `new`, and write it with its own indents."""
    editor = YAML()
    editor.Representer = _Representer
    editor.preserve_quotes = True
    editor.width = sys.maxsize
    document = editor.load(text)
    _, indent, dash_offset = load_yaml_guess_indent(_without_false_items(text))
    if dash_offset is None:  # the file has no list to go by, and `indent` is that of its mappings
        editor.indent(mapping=indent or 2, sequence=4, offset=2)
    else:
        editor.indent(mapping=dash_offset or 2, sequence=indent, offset=dash_offset)
    _update(document, old, new)
    if not document.fa.flow_style():
        for key in new.keys() - old.keys():
            document.yaml_set_comment_before_after_key(key, before="\n")
    written = io.StringIO()
    editor.dump(document, written)
    return written.getvalue()


def _update(node: Any, old: Any, new: Any) -> None:
    """Change a loaded mapping or list, whose plain value is `old`, to hold `new`."""
    if isinstance(new, dict):
        # A key that a merge (<<) supplied is overridden by writing it here.
        own_keys = {key for key, _ in node.non_merged_items()}
        changed = [key for key in new if key not in old or old[key] != new[key]]
        added = [key for key in changed if key not in own_keys]
    else:
        changed = [index for index in range(len(old)) if old[index] != new[index]]
        added = list(range(len(old), len(new)))

    for key in changed:
        if key in added:
            continue
        if old[key] and isinstance(new[key], dict | list) and type(old[key]) is type(new[key]):
            _update(node[key], old[key], new[key])
        else:
            following = _take_following_comments(node, key)
            node[key] = _written(new[key])
            _put_following_comments(node, key, following)
    if added:
        following = _take_following_comments(node, _last_key(node)) if node else ""
        for key in added:
            if isinstance(new, dict):
                node[key] = _written(new[key])
            else:
                node.append(_written(new[key]))
        _put_following_comments(node, added[-1], following)


def _written(value: Any) -> Any:
    """A new value as ruamel.yaml should write it.

    ruamel.yaml writes YAML 1.2, but `load_yaml` reads YAML 1.1, in which more words need quotes.
    """
    if isinstance(value, dict):
        mapping = CommentedMap((_written(key), _written(item)) for key, item in value.items())
        if not any(isinstance(item, dict | list) for item in value.values()):
            mapping.fa.set_flow_style()  # an address takes one line
        return mapping
    if isinstance(value, list):
        return CommentedSeq(_written(item) for item in value)
    if isinstance(value, str):
        plain_tag = _RESOLVER.resolve(yaml.ScalarNode, value, (True, False))
        if plain_tag != _RESOLVER.DEFAULT_SCALAR_TAG or "?" in value or value.startswith(":"):
            return SingleQuotedScalarString(value)  # such as on, no or 1:20
    return value


# ruamel.yaml ties the comment lines below a value to that value, though they usually head what comes next.
# The functions below move them down past whatever is added there.


def _last_key(node: Any) -> Any:
    if isinstance(node, list):
        return len(node) - 1
    own_keys = [key for key, _ in node.non_merged_items()]
    return (own_keys or list(node))[-1]


def _last_comment_slot(node: Any, key: Any) -> tuple[list[Any], int]:
    """The list and the index at which the comment after the last line of `node[key]` is kept."""
    while isinstance(child := node[key], _BLOCK_TYPES) and child and not child.fa.flow_style():
        node, key = child, _last_key(child)
    # ruamel.yaml keeps four comments for each item. The trailing one is third in a mapping, first in a list.
    slots = node.ca.items.setdefault(key, [None] * 4)
    return slots, 2 if isinstance(node, dict) else 0


def _take_following_comments(node: Any, key: Any) -> str:
    slots, index = _last_comment_slot(node, key)
    if slots[index] is None:
        return ""
    same_line, _, following = slots[index].value.partition("\n")
    slots[index].value = f"{same_line}\n"
    return following


def _put_following_comments(node: Any, key: Any, following: str) -> None:
    if not following:
        return
    slots, index = _last_comment_slot(node, key)
    if slots[index] is None:
        slots[index] = CommentToken("\n", CommentMark(0))
    slots[index].value += following
