import { type FileHandle, writeFile } from 'node:fs/promises';
import { Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import {
  DeleteObjectCommand,
  GetObjectCommand,
  NoSuchKey,
  PutObjectCommand,
  paginateListObjectsV2,
  S3Client,
} from '@aws-sdk/client-s3';
import { getSignedUrl } from '@aws-sdk/s3-request-presigner';
import type { BlobEntry, ByteRange, UrlOptions } from '../../schema/blobs.ts';
import { bounded } from '../../schema/bytes.ts';
import { chunksOf, openUnnamed } from '../../schema/files.ts';
import type { Backend } from './backend.ts';

export interface S3Settings {
  readonly bucket: string;
  readonly region: string;
  /** Unset for Amazon's own. */
  readonly endpoint?: string;
  /** Where clients reach the store. There are signed URLs only with it. */
  readonly publicEndpoint?: string;
  /** Unset, the SDK finds them in its usual places. */
  readonly credentials?: { accessKeyId: string; secretAccessKey: string };
}

// The SDK is pinned to a release that supports Node 20, so its warning about later ones is noise.
process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED ??= 'true';

/** A slow download holds a socket for as long as it lasts. */
const MAX_SOCKETS = 2048;
const DELETED_AT_ONCE = 16;

/** Far more than a page of the longest names. */
const MOST_ANSWER_BYTES = 8 * 1024 * 1024;

const tooLong = (): Error => new Error('Its answer is too long.');

function connect({ region, credentials, endpoint: own }: S3Settings, endpoint: string | undefined): S3Client {
  const agent = { maxSockets: MAX_SOCKETS };
  const client = new S3Client({
    region,
    credentials,
    endpoint,
    forcePathStyle: own !== undefined,
    // Many S3 servers reject the SDK's default checksum trailers, or store them as content.
    requestChecksumCalculation: 'WHEN_REQUIRED',
    responseChecksumValidation: 'WHEN_REQUIRED',
    requestHandler: { connectionTimeout: 5000, socketTimeout: 30_000, httpAgent: agent, httpsAgent: agent },
    // The SDK otherwise writes to the console when a streamed request fails.
    logger: { debug() {}, info() {}, warn() {}, error() {} },
  });
  client.middlewareStack.add(
    (next, { commandName }) =>
      async (args) => {
        const result = await next(args);
        const response = result.response as { statusCode: number; body: Readable };
        // The SDK holds every answer but an object in memory, and an archive's bucket may be a stranger's.
        if (commandName !== 'GetObjectCommand' || response.statusCode >= 300)
          response.body = Readable.from([await buffer(bounded(response.body, MOST_ANSWER_BYTES, tooLong))]);
        return result;
      },
    { step: 'deserialize', priority: 'low' },
  );
  return client;
}

export class S3 implements Backend {
  readonly #bucket: string;
  readonly #client: S3Client;
  readonly #signer: S3Client | undefined;

  constructor(settings: S3Settings) {
    this.#bucket = settings.bucket;
    this.#client = connect(settings, settings.endpoint);
    this.#signer = settings.publicEndpoint ? connect(settings, settings.publicEndpoint) : undefined;
  }

  async put(key: string, body: Uint8Array | AsyncIterable<Uint8Array>, size: number): Promise<void> {
    const input = { Bucket: this.#bucket, Key: key, ContentLength: size };
    if (body instanceof Uint8Array) {
      await this.#client.send(new PutObjectCommand({ ...input, Body: body }));
      return;
    }
    // A stream can be read once, so it waits in a file that has no name, from which each attempt reads.
    await using file = await openUnnamed('put');
    await writeFile(file, body);
    await this.#putFile(new PutObjectCommand(input), file);
  }

  /** The SDK never retries a request whose body is a stream, so each attempt gets its body after that is decided. */
  async #putFile(command: PutObjectCommand, file: FileHandle): Promise<void> {
    // The SDK does not watch its body for errors.
    const broken = new AbortController();
    const addBody =
      <Args extends { request: unknown }, Output>(next: (args: Args) => Promise<Output>) =>
      async (args: Args): Promise<Output> => {
        const body = Readable.from(chunksOf(file), { objectMode: false }).on('error', () => broken.abort());
        const request = Object.assign(Object.create(args.request as object), args.request, { body });
        return next({ ...args, request }).finally(() => body.destroy());
      };
    command.middlewareStack.addRelativeTo(addBody, { relation: 'after', toMiddleware: 'retryMiddleware' });
    await this.#client.send(command, { abortSignal: broken.signal });
  }

  async get(key: string, range?: ByteRange): Promise<Readable | undefined> {
    const input = { Bucket: this.#bucket, Key: key, Range: range && `bytes=${range.start}-${range.end}` };
    try {
      return (await this.#client.send(new GetObjectCommand(input))).Body as Readable;
    } catch (error) {
      if (error instanceof NoSuchKey) return undefined;
      throw error;
    }
  }

  async delete(key: string): Promise<void> {
    await this.#client.send(new DeleteObjectCommand({ Bucket: this.#bucket, Key: key }));
  }

  async *list(prefix: string): AsyncGenerator<BlobEntry> {
    for await (const page of paginateListObjectsV2(
      { client: this.#client },
      { Bucket: this.#bucket, Prefix: prefix },
    )) {
      for (const { Key, Size, LastModified } of page.Contents ?? []) {
        yield { name: Key as string, size: Size as number, modified: LastModified as Date };
      }
    }
  }

  /** One request for each object, since servers disagree on the checksum that a bulk delete needs. */
  deleteFolder(folder: string): Promise<void> {
    const remove = ({ name }: BlobEntry): Promise<void> => this.delete(name);
    return Readable.from(this.list(folder)).forEach(remove, { concurrency: DELETED_AT_ONCE });
  }

  async signedUrl(key: string, options: UrlOptions): Promise<string | undefined> {
    const command = new GetObjectCommand({
      Bucket: this.#bucket,
      Key: key,
      ResponseContentType: options.contentType,
      ResponseContentDisposition: options.contentDisposition,
    });
    return this.#signer && getSignedUrl(this.#signer, command, { expiresIn: options.seconds });
  }

  close(): void {
    this.#client.destroy();
  }
}
