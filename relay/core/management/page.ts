/** Part of a method's list. While there is a `next`, the same call with that as its `after` goes on. */
export class Page<Item> {
  readonly items: Item[];
  readonly next: string | undefined;

  constructor(items: Item[], next: string | undefined) {
    this.items = items;
    this.next = next;
  }
}
