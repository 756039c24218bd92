import type { Refusal } from '../../../schema/reasons.ts';
import { Unreadable } from './parse.ts';

/** How many lines in a row are reported singly for the same fault. The rest of the run is reported as a range. */
const SINGLY = 10;

/** Reports bad lines in order, so that a file of the wrong sort takes a few messages however long it is. */
export class BadLines {
  readonly #report: (message: string) => void;
  #fault = '';
  #summary = '';
  #count = 0;
  #from = 0;
  #to = 0;

  constructor(report: (message: string) => void) {
    this.#report = report;
  }

  add(number: number, refusal: Refusal): void {
    const fault = refusal instanceof Unreadable ? 'no event can be read' : refusal.cause;
    if (fault !== this.#fault) this.endRun();
    this.#fault = fault;
    // The first line of a file in another layout is the one that gives it away.
    if (this.#count === 0)
      this.#summary = fault === refusal.cause ? fault : `${fault} (line ${number}: ${refusal.cause})`;
    if (++this.#count <= SINGLY) this.#report(`line ${number}: ${refusal.cause}`);
    else if (this.#count === SINGLY + 1) this.#from = number;
    this.#to = number;
  }

  /** Call it at a good line, and at the end. */
  endRun(): void {
    if (this.#count > SINGLY) {
      const lines = this.#from === this.#to ? `line ${this.#to}` : `lines ${this.#from}-${this.#to}`;
      this.#report(`${lines}: ${this.#summary}`);
    }
    this.#count = 0;
  }
}
