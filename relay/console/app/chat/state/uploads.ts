import { del, get, set } from 'idb-keyval';
import { randomHex } from '../../../../client/http.ts';
import { type Attachment, upload } from '../../../../client/media.ts';
import { asError, Refused, UNREACHABLE } from '../../../../client/refused.ts';
import { client } from '../../client/http.ts';
import { me } from '../../client/session.ts';
import { KeptMap, storageFull } from './kept.ts';

/** A file of a draft or of an unsent message. With neither an attachment nor an error, it is on its way. */
export interface Upload {
  readonly name: string;
  readonly size: number;
  readonly attachment?: Attachment;
  readonly error?: string;
}

const RETRY_MS = 3000;

export const uploads = new KeptMap<Upload>('upload');
/** Until the relay has a file, its bytes are here and in IndexedDB. */
const files = new Map<string, File>();
const running = new Set<string>();

const isWaiting = (each: Upload | undefined): boolean => !!each && !each.attachment && !each.error;

function forgetBytes(id: string): void {
  files.delete(id);
  del(id).catch(() => undefined);
}

async function send(id: string): Promise<Attachment> {
  const file = files.get(id) ?? (await get<File>(id));
  if (!file) throw new Error('This browser no longer has the file. Attach it again.');
  const warning = `${file.name} cannot have its metadata removed, and may say where it was taken. Share it as it is?`;
  return upload(client, file, { keepMetadata: () => confirm(warning) });
}

async function run(id: string): Promise<void> {
  if (running.has(id) || !isWaiting(uploads.peek(id))) return;
  running.add(id);
  const owner = me.peek();
  const outcome = await send(id).catch(asError);
  running.delete(id);
  // Another tab may have finished first, and both must then post the same attachment.
  if (owner !== me.peek() || uploads.peek(id)?.attachment) return;
  if (outcome === UNREACHABLE || (outcome instanceof Refused && outcome.status === 503)) setTimeout(run, RETRY_MS, id);
  else if (outcome instanceof Error) uploads.update(id, { error: outcome.message });
  else {
    uploads.update(id, { attachment: outcome, error: undefined });
    forgetBytes(id);
  }
}

export function startUpload(file: File): string {
  const id = randomHex(8);
  files.set(id, file);
  set(id, file).catch(() => (storageFull.value = true));
  uploads.set(id, { name: file.name, size: file.size });
  void run(id);
  return id;
}

export function retryUpload(id: string): void {
  uploads.update(id, { error: undefined });
  void run(id);
}

export function dropUpload(id: string): void {
  uploads.set(id, undefined);
  forgetBytes(id);
}

/** Takes up those that a reload cut short. */
export function resumeUploads(): void {
  for (const id of uploads.all.keys()) void run(id);
}
