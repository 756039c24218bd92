import { randomUUID } from 'node:crypto';
import { mkdir, readdir, rename, stat, writeFile } from 'node:fs/promises';
import { extname, join } from 'node:path';
import type { Payer } from '../../schema/budget.ts';
import { Refusal } from '../../schema/reasons.ts';
import { BRANCHES, type Manifest, NO_OBJECT, type Pack, type RefUpdate } from './manifest.ts';
import { largestObject, memoryConfig } from './memory.ts';
import { type Invocation, type Running, runGit, SPAWN_MS, startGit } from './process.ts';
import { errorPacket } from './wire.ts';

const CONFIG = `[core]
bare = true
hooksPath = /dev/null
fsync = none
[pack]
writeReverseIndex = false
[uploadpack]
allowAnySHA1InWant = true
allowFilter = true
[uploadpackfilter "sparse:oid"]
allow = false
`;

/** Harmless slips of old tools, which many long histories have. */
const STRICT = '--strict=zeroPaddedFilemode=ignore,badTimezone=ignore,missingSpaceBeforeDate=ignore';
const EMPTY_PACK_BYTES = 32;
const PACKS = 'objects/pack';

const lines = (items: readonly string[]): string[] => [items.map((item) => `${item}\n`).join('')];

/**
 * A bare repository that shows one manifest, for one request. Every file in it is written here or is a pack. Ref names
 * are only ever the contents of files, and git's arguments are constants, random ids and object ids.
 */
export class BareRepository {
  readonly #folder: string;
  readonly #payer: Payer;

  constructor(folder: string, payer: Payer) {
    this.#folder = folder;
    this.#payer = payer;
  }

  async lay({ head, refs }: Manifest): Promise<void> {
    const folder = this.#folder;
    await mkdir(join(folder, PACKS), { recursive: true });
    await mkdir(join(folder, 'refs'));
    await writeFile(join(folder, 'config'), CONFIG + memoryConfig(this.#payer.mostBytes));
    await writeFile(join(folder, 'HEAD'), `ref: ${head}\n`);
    await writeFile(join(folder, 'packed-refs'), lines(Object.entries(refs).map(([ref, id]) => `${id} ${ref}`)));
  }

  pathOf(pack: string, extension: string): string {
    return join(this.#folder, PACKS, `pack-${pack}.${extension}`);
  }

  /** Answers one request of a fetch, or with none, says what there is. `done` is called once git has ended. */
  async serve(
    request: Uint8Array | undefined,
    protocol2: boolean,
    done: () => void,
  ): Promise<ReadableStream<Uint8Array>> {
    const args = ['upload-pack', '--stateless-rpc', ...(request ? [] : ['--advertise-refs']), '.'];
    const git = await this.#start({ args, input: request && [request], protocol2 });
    git.ended.then(done, done);
    const chunks = git.output[Symbol.asyncIterator]();
    let silent = true;
    return new ReadableStream({
      async pull(controller) {
        const chunk = await chunks.next();
        git.progress();
        silent &&= chunk.done === true;
        if (!chunk.done) return controller.enqueue(chunk.value);
        // Once git has spoken, its own protocol tells the client of a failure.
        const { ok, errors } = await git.ended;
        if (!ok && silent) controller.enqueue(Buffer.from(errorPacket(new Refusal('invalid', errors))));
        controller.close();
      },
      cancel: git.stop,
    });
  }

  /** Checks a pushed pack object by object, and completes it with the bases that it left out. None if it is empty. */
  async receive(input: AsyncIterable<Uint8Array>, patient: boolean): Promise<Pack | undefined> {
    const id = randomUUID();
    const args = ['index-pack', '--stdin', '--fix-thin', STRICT, `${PACKS}/pack-${id}.pack`];
    const { ok, errors } = await this.#run({ args, input, patient });
    if (!ok && errors.includes('attempting to allocate')) {
      const most = largestObject(this.#payer.mostBytes);
      throw new Refusal(
        'blocked',
        `an object is too large for this relay's memory; one of over ${most} bytes must be a file, and no delta`,
      );
    }
    if (!ok) throw new Refusal('invalid', `the pack is broken or incomplete: ${errors}`);
    return this.#measure(id, ['pack', 'idx']);
  }

  /** Whether every object behind these is here, given that those behind its own refs are. */
  async isConnected(tips: readonly string[]): Promise<boolean> {
    const args = ['rev-list', '--objects', '--quiet', '--stdin', '--not', '--all'];
    return tips.length === 0 || (await this.#run({ args, input: lines(tips), patient: true })).ok;
  }

  /** The branches among these updates that would point at anything but a commit. */
  async misdirected(updates: readonly RefUpdate[]): Promise<RefUpdate[]> {
    const branches = updates.filter(({ ref, to }) => ref.startsWith(BRANCHES) && to !== NO_OBJECT);
    if (branches.length === 0) return [];
    const input = lines(branches.map(({ to }) => to));
    const types = (await this.#must({ args: ['cat-file', '--batch-check=%(objecttype)'], input })).split('\n');
    return branches.filter((_, index) => types[index] !== 'commit');
  }

  async isFastForward({ from, to }: RefUpdate): Promise<boolean> {
    return (await this.#run({ args: ['merge-base', '--is-ancestor', from, to] })).ok;
  }

  /** One pack with every object of these. With none given, one with just what the refs reach, and a bitmap. */
  async repack(packs?: readonly Pack[]): Promise<Pack | undefined> {
    const id = randomUUID();
    const which = packs ? ['--stdin-packs'] : ['--all', '--write-bitmap-index'];
    const input = packs && lines(packs.map((pack) => `pack-${pack.id}.pack`));
    await this.#must({ args: ['pack-objects', '-q', '--delta-base-offset', ...which, id], input, patient: true });
    const names = (await readdir(this.#folder)).filter((name) => name.startsWith(id));
    const extensions = names.map((name) => extname(name).slice(1));
    for (const [i, name] of names.entries()) await rename(join(this.#folder, name), this.pathOf(id, extensions[i]));
    return this.#measure(id, extensions);
  }

  /** Up to `most` bytes of a command's output. Git is stopped if it has more. */
  async read(invocation: Invocation, most: number): Promise<{ bytes: Buffer; more: boolean }> {
    const git = await this.#start(invocation);
    const chunks: Buffer[] = [];
    let size = 0;
    git.output.on('data', (chunk: Buffer) => {
      chunks.push(chunk);
      size += chunk.length;
      if (size > most) git.stop();
    });
    const ending = await git.ended.catch((error) => (size > most ? undefined : Promise.reject(error)));
    if (ending?.ok === false) throw new Error(`git ${invocation.args[0]} failed: ${ending.errors}`);
    return { bytes: Buffer.concat(chunks).subarray(0, most), more: size > most };
  }

  async #measure(id: string, extensions: readonly string[]): Promise<Pack | undefined> {
    const files: Record<string, number> = {};
    for (const extension of extensions) files[extension] = (await stat(this.pathOf(id, extension))).size;
    return files.pack > EMPTY_PACK_BYTES ? { id, files } : undefined;
  }

  #start(invocation: Invocation): Running | Promise<Running> {
    return this.#payer.run(() => startGit(this.#folder, this.#payer, invocation), SPAWN_MS);
  }

  #run(invocation: Invocation): ReturnType<typeof runGit> {
    return runGit(this.#folder, this.#payer, invocation);
  }

  async #must(invocation: Invocation): Promise<string> {
    const { ok, errors, output } = await this.#run(invocation);
    if (!ok) throw new Error(`git ${invocation.args[0]} failed: ${errors}`);
    return output;
  }
}
