// The audible signal. It sounds for each alarm that waits to be acknowledged, and when the feed is lost.
// Silencing is this page's own affair: it acknowledges nothing, and the next alarm sounds again.

import { byId } from "./dom.js";
import { RANK, needsAttention } from "./format.js";
import { recall, remember } from "./preferences.js";

const REPEAT_MS = 3000;
const BEEP_S = 0.12;
const VOLUME = 0.15;
const TONES = { high: { hz: 880, beeps: 3 }, medium: { hz: 660, beeps: 2 }, low: { hz: 520, beeps: 1 } };
const LOST_FEED = { key: "no feed", priority: "high" };

function play(audio, { hz, beeps }) {
  const volume = new GainNode(audio, { gain: VOLUME });
  volume.connect(audio.destination);
  for (let beep = 0; beep < beeps; beep++) {
    const tone = new OscillatorNode(audio, { frequency: hz });
    const startS = audio.currentTime + 2 * BEEP_S * beep;
    tone.connect(volume);
    tone.start(startS);
    tone.stop(startS + BEEP_S);
  }
}

export function horn(plant) {
  const [silenceButton, soundButton] = [byId("silence"), byId("sound")];
  const audio = new AudioContext();
  let enabled = recall(plant, "sound") ?? true;
  let causes = []; // each has a key and a priority
  let silenced = new Set(); // of keys
  let playedAtMs = -Infinity;

  function refresh() {
    const sounding = enabled ? causes.filter(({ key }) => !silenced.has(key)) : [];
    const blocked = audio.state !== "running";
    silenceButton.hidden = !sounding.length;
    soundButton.textContent = !enabled ? "Sound is off" : blocked ? "Click for sound" : "Sound is on";
    if (!sounding.length) playedAtMs = -Infinity;
    else if (!blocked && performance.now() - playedAtMs >= REPEAT_MS) {
      const worst = sounding.map(({ priority }) => priority).sort((a, b) => RANK[a] - RANK[b])[0];
      play(audio, TONES[worst]);
      playedAtMs = performance.now();
    }
  }

  function soundFor(present) {
    causes = present;
    silenced = new Set(causes.map(({ key }) => key).filter((key) => silenced.has(key)));
    refresh();
  }

  silenceButton.onclick = () => {
    silenced = new Set(causes.map(({ key }) => key));
    refresh();
  };
  soundButton.onclick = () => {
    enabled = !enabled || audio.state !== "running";
    remember(plant, "sound", enabled);
    refresh();
  };
  // A browser plays nothing until the page has been clicked or typed on.
  for (const gesture of ["click", "keyup"]) addEventListener(gesture, () => audio.resume());
  audio.onstatechange = refresh;
  refresh();

  // An alarm sounds again when it escalates, and a group when another alarm joins it.
  const causeOf = ({ name, since_s: sinceS, priority, consequence, message }) => ({
    key: JSON.stringify([name, sinceS, priority, consequence, name.endsWith(":several") && message]),
    priority,
  });
  return {
    update: (status) => soundFor([...status.alarms, ...status.cleared_alarms].filter(needsAttention).map(causeOf)),
    feedLost: () => soundFor([...causes.filter((cause) => cause !== LOST_FEED), LOST_FEED]),
  };
}
