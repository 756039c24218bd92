import { randomBytes } from 'node:crypto';
import { CreateBucketCommand, paginateListObjectsV2, S3Client } from '@aws-sdk/client-s3';
import { S3_KEYS } from './radosgw.ts';
import { need } from './tools.ts';

/** For the hook that calls `createBucket`: the first caller of a run waits for the server to start. */
export const S3_START_MS = 240_000;

/** An empty bucket on the run's real S3 server, which starts when it is first asked for. */
export async function createBucket() {
  need('Ceph');
  const answer = await fetch(process.env.MERIDIAN_TEST_S3 as string);
  const endpoint = await answer.text();
  if (!answer.ok) throw new Error(endpoint);
  const bucket = `test-${randomBytes(6).toString('hex')}`;
  const settings = { bucket, endpoint, region: 'us-east-1', credentials: S3_KEYS };
  const client = new S3Client({ ...settings, forcePathStyle: true });
  await client.send(new CreateBucketCommand({ Bucket: bucket }));
  return {
    /** For `openBlobs`. */
    settings,
    /** For `deploy` and `startRelay`. */
    env: {
      MERIDIAN_S3_BUCKET: bucket,
      MERIDIAN_S3_ENDPOINT: endpoint,
      AWS_ACCESS_KEY_ID: S3_KEYS.accessKeyId,
      AWS_SECRET_ACCESS_KEY: S3_KEYS.secretAccessKey,
      AWS_EC2_METADATA_DISABLED: 'true',
    },
    /** The key of every object in it. */
    async keys() {
      const keys: string[] = [];
      for await (const page of paginateListObjectsV2({ client }, { Bucket: bucket })) {
        keys.push(...(page.Contents ?? []).map(({ Key }) => Key as string));
      }
      return keys;
    },
  };
}
