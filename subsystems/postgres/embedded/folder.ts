import { randomBytes } from 'node:crypto';
import * as fs from 'node:fs';
import { join } from 'node:path';
import { EXIT, Failure } from '../../../schema/failure.ts';
import { readSecrets, secretsOf } from '../../../schema/sealed.ts';
import { DatabaseFault } from '../client/faults.ts';
import { requireBinaries } from './binaries.ts';
import { initCluster, stopServer } from './cluster.ts';

const DRAFT = 'draft-';
const MAX_LOG_BYTES = 2 ** 20;
const LEAST_FREE_BYTES = 8 * 2 ** 20;

/** The files of the embedded database. Each appears whole or not at all, so a start may be killed at any point. */
export class DataFolder {
  readonly path: string;
  readonly cluster: string;
  readonly logFile: string;
  readonly #secretFile: string;
  readonly #next: string;

  constructor(path: string) {
    this.path = path;
    this.cluster = join(path, 'postgres');
    this.logFile = join(path, 'postgres.log');
    this.#secretFile = join(path, 'secret');
    this.#next = `${this.cluster}.new`;
  }

  /** Finishes a `replaceCluster` that was cut short, or a start would make an empty database in the gap. */
  hasCluster(): boolean {
    const there = (path: string): boolean => fs.statSync(path, { throwIfNoEntry: false }) !== undefined;
    if (!there(this.cluster) && there(this.#next)) this.#promote();
    return there(this.cluster);
  }

  newDraft(): string {
    return fs.mkdtempSync(join(this.path, DRAFT));
  }

  replaceCluster(draft: string, kept: string): void {
    fs.renameSync(draft, this.#next);
    this.#sync();
    fs.renameSync(this.cluster, kept);
    this.#promote();
  }

  async create(withSecret: boolean): Promise<void> {
    requireBinaries();
    fs.mkdirSync(this.path, { recursive: true, mode: 0o700 });
    const draft = this.newDraft();
    try {
      if (withSecret) this.#createSecret(`${draft}.secret`);
      await initCluster(draft);
      fs.renameSync(draft, this.cluster);
    } catch (error) {
      // Of two first starts at once, the slower uses the other's cluster.
      if (!this.hasCluster()) throw error;
    }
    this.#sync();
  }

  /** Clears what interrupted first starts and upgrades left. An initdb may still be writing, hence the retries. */
  async dropDrafts(): Promise<void> {
    if (!this.hasCluster()) return;
    for (const name of fs.readdirSync(this.path)) {
      if (!/^(draft-\w{6}(\.secret)?|postgres\.new)$/.test(name)) continue;
      if (!name.endsWith('.secret')) await stopServer(join(this.path, name));
      fs.rmSync(join(this.path, name), { recursive: true, force: true, maxRetries: 5 });
    }
  }

  /** The folder's secret, or `given` if it keeps none. A lost one is never replaced: the keys are sealed with it. */
  secret(given?: Buffer): Buffer {
    const file = this.#secretFile;
    const kept = fs.existsSync(file) ? readSecrets(fs.readFileSync(file, 'utf8')) : given;
    if (!kept) {
      throw new Failure(EXIT.config, `${file} is missing or damaged. Restore it, or give it in MERIDIAN_SECRET.`);
    }
    if (given && !given.equals(kept)) {
      throw new Failure(EXIT.config, `MERIDIAN_SECRET differs from ${file}, which seals this database. Unset it.`);
    }
    return kept;
  }

  hasSecret(): boolean {
    return fs.existsSync(this.#secretFile);
  }

  replaceSecret(secret: Buffer): void {
    const draft = `${this.#secretFile}.new`;
    const { uid, gid } = fs.statSync(this.#secretFile);
    const text = secretsOf(secret).map((each) => each.toString('hex'));
    fs.writeFileSync(draft, `${text.join()}\n`, { mode: 0o600, flush: true });
    // Root may be doing this for a relay that runs as another user.
    fs.chownSync(draft, uid, gid);
    fs.renameSync(draft, this.#secretFile);
    this.#sync();
  }

  /** Copies and truncates, since the server keeps the file open. */
  rotateLog(): void {
    if ((fs.statSync(this.logFile, { throwIfNoEntry: false })?.size ?? 0) < MAX_LOG_BYTES) return;
    fs.copyFileSync(this.logFile, `${this.logFile}.old`);
    fs.truncateSync(this.logFile);
  }

  /** Postgres stops, and does not start, without room for a few segments of its log. */
  requireSpace(): void {
    const { bavail, bsize } = fs.statfsSync(this.path);
    if (bavail * bsize < LEAST_FREE_BYTES) throw new DatabaseFault('db-full', `The disk of ${this.path} is full`);
  }

  logTail(): string {
    return fs.readFileSync(this.logFile, 'utf8').trimEnd().split('\n').slice(-5).join('\n');
  }

  #promote(): void {
    try {
      fs.renameSync(this.#next, this.cluster);
    } catch (error) {
      // Another process got there first.
      if (!fs.existsSync(this.cluster)) throw error;
    }
    this.#sync();
  }

  #sync(): void {
    const handle = fs.openSync(this.path, 'r');
    fs.fsyncSync(handle);
    fs.closeSync(handle);
  }

  #createSecret(draft: string): void {
    fs.writeFileSync(draft, `${randomBytes(32).toString('hex')}\n`, { mode: 0o600, flush: true });
    try {
      // Unlike a rename, a link never replaces a secret that is already there.
      fs.linkSync(draft, this.#secretFile);
    } catch (error) {
      if (!fs.existsSync(this.#secretFile)) throw error;
    }
  }
}
