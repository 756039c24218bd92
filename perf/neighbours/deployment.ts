import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { deserialize, serialize } from 'node:v8';
import { startProxy, type TestProxy } from '../../relay/test/support/proxy.ts';
import { offerS3 } from '../../relay/test/support/radosgw.ts';
import { createBucket } from '../../relay/test/support/s3.ts';
import { type Embedded, openEmbedded } from '../../subsystems/postgres/index.ts';
import { type OwnRelay, startMeridian, temporaryFolder } from '../relays/meridian.ts';
import { catchUp } from '../relays/rest.ts';
import { ANY_STRANGERS, communityOfNotes } from './communities.ts';
import type { Load, Prepared, Stage } from './load.ts';

const QUIET_NOTES = 20_000;

/** One data folder with the quiet community in it, and the pod that runs on it now. */
export class Deployment implements Stage {
  readonly folder: string;
  relay!: OwnRelay;
  quietHost = '';
  /** The link to S3, if that is the object store. */
  bucket: TestProxy | undefined;
  #settings: NodeJS.ProcessEnv = { MERIDIAN_S3_BUCKET: undefined };
  /** Held open, so that Postgres outlasts each pod, with its cache. */
  #postgres: Embedded | undefined;
  #stopS3: (() => Promise<void>) | undefined;

  /** A folder that is named stays, with whatever has been set up in it. */
  constructor(folder?: string) {
    this.folder = folder ? resolve(folder) : temporaryFolder();
    mkdirSync(this.folder, { recursive: true });
  }

  async create(onS3: boolean, loads: readonly Load[]): Promise<void> {
    if (onS3) await this.#startS3();
    await this.restart();
    this.#postgres = await openEmbedded({ dataDir: this.relay.dataDir, serving: false, onError: console.error });
    await this.#prepare('quiet', async () => ({ host: (await communityOfNotes(this, QUIET_NOTES)).host }));
    this.quietHost = this.#read('quiet').host;
    for (const load of loads) await this.#prepare(load.name, () => load.prepare(this));
    await catchUp(this.relay);
  }

  /** What was set up for a load. It serves once, since playing may use it up. */
  take({ name }: Load): Prepared {
    const data = this.#read(name);
    rmSync(this.#fileOf(name));
    return data;
  }

  async restart(settings: NodeJS.ProcessEnv = {}): Promise<void> {
    await this.relay?.stop();
    this.relay = await startMeridian(join(this.folder, 'data'), {
      MERIDIAN_CEILINGS: ANY_STRANGERS,
      ...this.#settings,
      ...settings,
    });
  }

  async destroy(): Promise<void> {
    await this.relay?.stop();
    await this.#postgres?.close();
    this.bucket?.close();
    await this.#stopS3?.();
  }

  #fileOf(name: string): string {
    return join(this.folder, `${name}.prepared`);
  }

  #read(name: string): Prepared {
    return deserialize(readFileSync(this.#fileOf(name)));
  }

  async #prepare(name: string, prepare: () => Promise<Prepared>): Promise<void> {
    if (!existsSync(this.#fileOf(name))) writeFileSync(this.#fileOf(name), serialize(await prepare()));
  }

  async #startS3(): Promise<void> {
    const { url, stop } = await offerS3();
    this.#stopS3 = stop;
    process.env.MERIDIAN_TEST_S3 = url;
    const { env } = await createBucket();
    this.bucket = await startProxy(() => Number(new URL(env.MERIDIAN_S3_ENDPOINT).port));
    this.#settings = { ...env, MERIDIAN_S3_ENDPOINT: `http://127.0.0.1:${this.bucket.port}` };
  }
}
