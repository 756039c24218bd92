const SMALLEST_SLAB = 16 * 1024;
const LARGEST_SLAB = 512 * 1024;
/** Before each record: its length, and its owner or 0 once it is freed. */
const HEADER_BYTES = 8;
/** The share of the slabs that freed records may take before `compact` does anything. */
const MOST_WASTE = 1 / 32;

interface Slab {
  readonly bytes: Uint8Array;
  readonly view: DataView;
  end: number;
  used: number;
}

/** Tells an owner where its record is. */
type Placed = (owner: number, slab: number, at: number) => void;

/** Records of any length, end to end in large buffers. A slab goes with its last record. */
export class Slabs {
  bytes = 0;
  /** In records that have not been freed. */
  used = 0;
  readonly #slabs: (Slab | undefined)[] = [];
  readonly #vacant: number[] = [];
  readonly #placed: Placed;
  #open = -1;

  constructor(placed: Placed) {
    this.#placed = placed;
  }

  at(slab: number): Pick<Slab, 'bytes' | 'view'> {
    return this.#slabs[slab] as Slab;
  }

  allocate(owner: number, length: number): void {
    const needed = HEADER_BYTES + length;
    let slab = this.#slabs[this.#open];
    if (!slab || slab.end + needed > slab.bytes.length) slab = this.#openSlab(needed);
    slab.view.setInt32(slab.end, needed);
    slab.view.setInt32(slab.end + 4, owner);
    this.#placed(owner, this.#open, slab.end + HEADER_BYTES);
    slab.end += needed;
    slab.used += needed;
    this.used += needed;
  }

  free(number: number, at: number): void {
    const slab = this.#slabs[number] as Slab;
    const length = slab.view.getInt32(at - HEADER_BYTES);
    slab.view.setInt32(at - 4, 0);
    slab.used -= length;
    this.used -= length;
    if (slab.used > 0) return;
    this.bytes -= slab.bytes.length;
    this.#slabs[number] = undefined;
    this.#vacant.push(number);
    if (number === this.#open) this.#open = -1;
  }

  /** If too much is wasted, moves the records out of the slab that wastes the most, and says true. */
  compact(): boolean {
    const open = this.#slabs[this.#open];
    const waste = this.bytes - this.used - (open ? open.bytes.length - open.used : 0);
    if (waste <= MOST_WASTE * this.bytes + SMALLEST_SLAB) return false;
    let [emptiest, most] = [-1, 0];
    this.#slabs.forEach((slab, number) => {
      if (slab && slab !== open && slab.end - slab.used > most) [emptiest, most] = [number, slab.end - slab.used];
    });
    if (emptiest < 0) return false;
    const { bytes, view, end } = this.#slabs[emptiest] as Slab;
    for (let at = 0; at < end; at += view.getInt32(at)) {
      const [length, owner] = [view.getInt32(at), view.getInt32(at + 4)];
      if (owner === 0) continue;
      this.allocate(owner, length - HEADER_BYTES);
      const target = this.#slabs[this.#open] as Slab;
      target.bytes.set(bytes.subarray(at, at + length), target.end - length);
      this.free(emptiest, at + HEADER_BYTES);
    }
    return true;
  }

  /** It holds a whole number of records like the first, so that long ones leave little over at its end. */
  #openSlab(needed: number): Slab {
    const usual = Math.min(LARGEST_SLAB, Math.max(SMALLEST_SLAB, this.bytes / 64));
    const bytes = new Uint8Array(Math.ceil(usual / needed) * needed);
    const slab = { bytes, view: new DataView(bytes.buffer), end: 0, used: 0 };
    this.#open = this.#vacant.pop() ?? this.#slabs.length;
    this.#slabs[this.#open] = slab;
    this.bytes += bytes.length;
    return slab;
  }
}
