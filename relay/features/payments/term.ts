const UNITS = Object.entries({ day: 86_400, hour: 3600, minute: 60, second: 1 });

/** In the largest unit that divides it. */
export function termInWords(seconds: number): string {
  const [unit, length] = UNITS.find(([, each]) => seconds % each === 0) as [string, number];
  return `${seconds / length} ${unit}${seconds === length ? '' : 's'}`;
}
