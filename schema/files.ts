import { randomUUID } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { type FileHandle, open, unlink } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { unlessThrown } from './errors.ts';

/** A temporary file with no name, so that nothing is left of it however the process ends. */
export async function openUnnamed(purpose: string): Promise<FileHandle> {
  const path = join(tmpdir(), `meridian-${purpose}-${randomUUID()}`);
  const file = await open(path, 'ax+', 0o600);
  await unlink(path);
  return file;
}

/** A file from its start. Unlike the file's own stream, it leaves the file open when it is given up. */
export async function* chunksOf(file: FileHandle, chunkBytes = 256 * 1024): AsyncGenerator<Buffer> {
  const { size } = await file.stat();
  for (let position = 0; position < size; position += chunkBytes) {
    const { buffer, bytesRead } = await file.read({
      buffer: Buffer.allocUnsafe(Math.min(chunkBytes, size - position)),
      position,
    });
    yield buffer.subarray(0, bytesRead);
  }
}

/** For what the system tells of itself in files, which other systems lack and an ended process has lost. */
export function readOrEmpty(path: string): string {
  return unlessThrown(() => readFileSync(path, 'latin1')) ?? '';
}
