import type { Socket } from './transport.ts';

const SLICES = 30;

/** Pings every socket once a period, a slice of them at a time, so that ten thousand pings are never one stall. */
export class Heartbeat {
  readonly #slices = Array.from({ length: SLICES }, () => new Set<Socket>());
  readonly #timer: NodeJS.Timeout;
  #current = 0;

  constructor(periodSeconds: number) {
    this.#timer = setInterval(() => this.#step(), (periodSeconds * 1000) / SLICES);
  }

  get size(): number {
    return this.#slices.reduce((sum, slice) => sum + slice.size, 0);
  }

  /** It joins the slice that has just had its turn, so its first ping comes a period from now. */
  add(socket: Socket): void {
    this.#slices[this.#current].add(socket);
  }

  delete(socket: Socket): void {
    this.#slices.some((slice) => slice.delete(socket));
  }

  stop(): void {
    clearInterval(this.#timer);
  }

  #step(): void {
    this.#current = (this.#current + 1) % SLICES;
    for (const socket of this.#slices[this.#current]) socket.ping();
  }
}
