import { signal } from '@preact/signals';
import type { Timeline } from './state/timeline.ts';

/** The next page is asked for when an end is this near, in pixels. */
const LOOKAHEAD = 900;
const AT_BOTTOM = 8;
const ROWS = 'article[data-id]';

/**
 * Keeps a reader's place in a list whose rows come, go and change their size. It holds on to the bottom while the reader
 * is there, and otherwise to the rows in view. Safari has no scroll anchoring, and the others' lets go at the very top.
 */
export class ScrollKeeper {
  /** Whether the newest message is in view. */
  readonly atEnd = signal(false);
  readonly #timeline: Timeline;
  #box: HTMLElement | undefined;
  /** The first rows in view, each with its distance from the top. The first of them may be deleted. */
  #anchors: [row: HTMLElement, offset: number][] = [];
  #holdsBottom = true;
  #lastTop = 0;
  #wanted: string | undefined;

  constructor(timeline: Timeline) {
    this.#timeline = timeline;
  }

  /** Returns how to let go of the element. */
  watch(box: HTMLElement): () => void {
    this.#box = box;
    const resized = new ResizeObserver(() => this.restore());
    for (const each of [box, ...box.children]) resized.observe(each);
    box.addEventListener('scroll', () => this.#scrolled(), { passive: true });
    return () => resized.disconnect();
  }

  /** Brings the element that matches into view, as soon as there is one. Without a selector, it goes to the bottom. */
  reveal(selector?: string): void {
    this.#wanted = selector;
    this.#holdsBottom = !selector;
    this.restore();
  }

  /** Call it before the rows change. */
  remember(): void {
    const box = this.#visibleBox;
    if (!box) return;
    const { scrollTop } = box;
    // The reader may have just scrolled up, and its event comes only with the next frame.
    if (scrollTop < this.#lastTop && box.scrollHeight - box.clientHeight - scrollTop > AT_BOTTOM)
      this.#holdsBottom = false;
    const rows = [...box.querySelectorAll<HTMLElement>(ROWS)];
    const first = rows.findIndex((row) => row.offsetTop >= scrollTop);
    this.#anchors = rows
      .slice(first)
      .slice(0, 5)
      .map((row) => [row, row.offsetTop - scrollTop]);
  }

  /** Call it after they have. */
  restore(): void {
    const box = this.#visibleBox;
    const { messages, newer } = this.#timeline.view.peek();
    if (!box || !messages) return;
    const wanted = this.#wanted ? box.querySelector<HTMLElement>(this.#wanted) : null;
    const anchor = this.#anchors.find(([row]) => row.isConnected);
    let top = anchor ? anchor[0].offsetTop - anchor[1] : box.scrollTop;
    if (wanted) [top, this.#wanted] = [wanted.offsetTop - box.clientHeight / 3, undefined];
    else if (this.#holdsBottom && !newer) top = box.scrollHeight - box.clientHeight;
    // Setting it at all would end a phone's coasting.
    if (Math.abs(top - box.scrollTop) >= 1) box.scrollTop = top;
    this.#lastTop = box.scrollTop;
    this.#scrolled();
  }

  /** Moves the focus to the row before or after the one that has it, or else to the last in view. */
  step(by: number): void {
    const box = this.#box as HTMLElement;
    const rows = [...box.querySelectorAll<HTMLElement>(ROWS)];
    const at = rows.indexOf(document.activeElement as HTMLElement);
    (at < 0 ? rows.findLast((row) => row.offsetTop < box.scrollTop + box.clientHeight) : rows[at + by])?.focus();
  }

  /** On a narrow screen, a thread hides its channel. */
  get #visibleBox(): HTMLElement | undefined {
    if (this.#box?.clientHeight === 0) this.atEnd.value = false;
    return this.#box?.clientHeight ? this.#box : undefined;
  }

  #scrolled(): void {
    const box = this.#visibleBox;
    const timeline = this.#timeline;
    if (!box || this.#wanted) return;
    const below = box.scrollHeight - box.clientHeight - box.scrollTop;
    // Rows that grew since the last look take the bottom out of view too, but only the reader scrolls up.
    const atBottom = below <= AT_BOTTOM || (this.#holdsBottom && box.scrollTop >= this.#lastTop);
    this.#holdsBottom = atBottom && !timeline.view.peek().newer;
    this.#lastTop = box.scrollTop;
    timeline.following = this.#holdsBottom;
    this.atEnd.value = this.#holdsBottom;
    this.remember();
    if (box.scrollTop < LOOKAHEAD) timeline.extend('older');
    if (below < LOOKAHEAD) timeline.extend('newer');
  }
}
