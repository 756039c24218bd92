import type { OwnRelay } from '../relays/meridian.ts';
import type { Noise } from './noise.ts';

/** What a load is set up on: a pod without rate limits, and a folder for files. */
export interface Stage {
  readonly relay: OwnRelay;
  readonly folder: string;
}

/** What `prepare` hands to `play`, which runs in another process. */
export interface Prepared {
  /** The noisy community. */
  readonly host: string;
  /** Where the bystander writes instead, if the pod must not have loaded the noisy community. */
  readonly bystanderHost?: string;
}

/** One way to be a bad neighbour, within the limits. */
export interface Load<Data extends Prepared = Prepared> {
  readonly name: string;
  readonly about: string;
  /** For one that takes longer than usual to build up. */
  readonly seconds?: number;
  readonly settings?: NodeJS.ProcessEnv;
  /** The pod's object store is S3, which stops answering while the load is played. */
  readonly stallsBucket?: boolean;
  prepare(stage: Stage): Promise<Data>;
  play(noise: Noise, data: Data): Promise<unknown>;
}

/** Ties the type that `prepare` returns to the one that `play` takes. */
export const load = <Data extends Prepared>(definition: Load<Data>): Load => definition;
