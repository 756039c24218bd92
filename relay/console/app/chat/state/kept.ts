import { signal } from '@preact/signals';
import { me } from '../../client/session.ts';

/** Set once the browser has refused to keep something. */
export const storageFull = signal(false);

/**
 * The signed-in key's records of one sort. They outlive the page and are the same in all of its tabs. Each is an item of
 * its own in local storage, so two tabs never overwrite each other's.
 */
export class KeptMap<Value> {
  readonly #sort: string;
  readonly #all = signal<ReadonlyMap<string, Value>>(new Map());

  constructor(sort: string) {
    this.#sort = sort;
    me.subscribe(() => this.#read());
    addEventListener('storage', ({ key }) => key?.startsWith(this.#prefix) !== false && this.#read());
  }

  get all(): ReadonlyMap<string, Value> {
    return this.#all.value;
  }

  /** Reads without subscribing. */
  peek(name: string): Value | undefined {
    return this.#all.peek().get(name);
  }

  /** No value removes the record. */
  set(name: string, value: Value | undefined): void {
    const all = new Map(this.#all.peek());
    if (value === undefined) all.delete(name);
    else all.set(name, value);
    try {
      if (value === undefined) localStorage.removeItem(this.#prefix + name);
      else localStorage.setItem(this.#prefix + name, JSON.stringify(value));
    } catch {
      storageFull.value = true;
    }
    this.#all.value = all;
  }

  /** Does nothing to a record that has been removed meanwhile. */
  update(name: string, change: Partial<Value>): void {
    const before = this.peek(name);
    if (before) this.set(name, { ...before, ...change });
  }

  get #prefix(): string {
    return `meridian:${this.#sort}:${me.peek()}:`;
  }

  #read(): void {
    const prefix = this.#prefix;
    const items = Object.entries(localStorage).filter(([key]) => key.startsWith(prefix));
    this.#all.value = new Map(items.map(([key, json]) => [key.slice(prefix.length), JSON.parse(json)]));
  }
}
