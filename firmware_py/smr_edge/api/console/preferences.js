// What a viewer has chosen, such as the trends and their span. The browser keeps it for each plant.

export const recall = (plant, name) => JSON.parse(localStorage.getItem(`${name} ${plant.name}`));

export const remember = (plant, name, value) =>
  localStorage.setItem(`${name} ${plant.name}`, JSON.stringify(value));

/** The remembered choice if it is still on offer, or else the default. */
export function recallChoice(plant, name, offered, fallback) {
  const kept = recall(plant, name);
  return offered.includes(kept) ? kept : fallback;
}
