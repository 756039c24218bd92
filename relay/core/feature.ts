/** All that one folder under `features/` adds to the relay. `relay.ts` lists them, and the core knows no other way to one. */
export interface Feature {
  readonly name: string;
}
