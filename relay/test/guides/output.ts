// Compares what a command printed with what its page shows.

/**
 * One value, wherever the page has it: four letters or digits and an ellipsis, such as `9f3c…` or `npub1q8zk…`, or the
 * number of a chat message.
 */
const NAMED = /\b(npub1)?[a-z\d]{4}…|^\d+(?= {2}TIME)|(?<= (?:reply|thread|approve) )\d+\b/gm;
const TIME = /\d{4}-\d\d-\d\d[ T]\d\d:\d\d(?::[\d.]+Z)?|\b1\d{9}\b/g;
const PART = new RegExp(`${NAMED.source}|^…\\n|…|(\\W)`, 'gm');

/** Columns are as wide as their values, which the page shortens. */
const plain = (text: string) =>
  `${text.trimEnd()}\n`.replace(TIME, 'TIME').replace(/ +$/gm, '').replace(/ {2,}/g, '  ');

/** The values that a page's abbreviations stand for in one run. */
export class Values {
  readonly #known = new Map<string, string>();

  /** A command as its reader would complete it from earlier output. */
  fill(command: string): string {
    return command.replace(NAMED, (name) => {
      if (!this.#known.has(name)) throw new Error(`Nothing has printed ${name} yet.`);
      return this.#known.get(name);
    });
  }

  /** Whether a command that still runs has printed each of the lines, among others. */
  matchSoFar(shown: string, printed: string): boolean {
    return shown.split('\n').every((line) => this.match(`…\n${line || '…'}\n…`, printed));
  }

  /** Whether the output is as shown. If it is, its values are known from then on. */
  match(shown: string, printed: string): boolean {
    const names: string[] = [];
    const pattern = plain(shown).replace(PART, (part, npub = '', literal) => {
      if (part === '…\n') return '(?:.*\\n)*';
      if (part === '…') return '.*';
      if (literal) return `\\${part}`;
      if (this.#known.has(part)) return this.#known.get(part);
      return names.includes(part) ? `(?:\\${names.indexOf(part) + 1})` : names.push(part) && `(${npub}[a-z\\d]+)`;
    });
    const found = new RegExp(`^${pattern}$`).exec(plain(printed));
    for (const [at, name] of found ? names.entries() : []) this.#known.set(name, found[at + 1]);
    return found !== null;
  }
}
