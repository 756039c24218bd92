import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { startProxy, type TestProxy } from '../../relay/test/support/proxy.ts';
import { offerS3 } from '../../relay/test/support/radosgw.ts';
import { createBucket } from '../../relay/test/support/s3.ts';
import { type OwnRelay, startMeridian, temporaryFolder } from '../relays/meridian.ts';
import { communityOfNotes } from './communities.ts';
import type { Stage } from './load.ts';

const QUIET_NOTES = 20_000;

/** One data folder with the quiet community in it, and the pod that runs on it now. */
export class Deployment implements Stage {
  readonly folder = temporaryFolder();
  relay!: OwnRelay;
  quietHost = '';
  /** The link to S3, if that is the object store. */
  bucket: TestProxy | undefined;
  #settings: NodeJS.ProcessEnv = { MERIDIAN_S3_BUCKET: undefined };
  #stopS3: (() => Promise<void>) | undefined;

  async create(onS3: boolean): Promise<void> {
    if (onS3) await this.#startS3();
    await this.restart();
    this.quietHost = (await communityOfNotes(this, QUIET_NOTES)).host;
  }

  async restart(settings: NodeJS.ProcessEnv = {}): Promise<void> {
    await this.relay?.stop();
    this.relay = await startMeridian(join(this.folder, 'data'), { ...this.#settings, ...settings });
  }

  async destroy(): Promise<void> {
    await this.relay?.stop();
    this.bucket?.close();
    await this.#stopS3?.();
    rmSync(this.folder, { recursive: true, force: true });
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
