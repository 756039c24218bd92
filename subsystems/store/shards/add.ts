import type { ConnectionOptions } from '../../../schema/database.ts';
import { EXIT, Failure } from '../../../schema/failure.ts';
import { hasSqlState, type Sql } from '../../../schema/sql.ts';
import type { Shards } from './shards.ts';

const MOST_SHARDS = 127;

interface NewShard {
  readonly name: string;
  readonly sealedUrl: Buffer;
  readonly options: ConnectionOptions;
}

interface Identity {
  readonly deployment: string;
  readonly number: number;
}

/** Makes a prepared and unused database a shard, or gives a shard its new address. Says whether it is new. */
export function addShard({ home }: Shards, theirs: Sql, { name, sealedUrl, options }: NewShard): Promise<boolean> {
  const refuse = (why: string): never => {
    throw new Failure(EXIT.failed, why);
  };
  return home.control.begin(async (sql) => {
    await sql`select pg_advisory_xact_lock(hashtextextended('meridian shards', 0))`;
    const [[ours], [given], others] = await Promise.all([
      sql<Identity[]>`select * from shard_identity`,
      theirs<Identity[]>`select * from shard_identity`,
      sql<{ number: number; name: string }[]>`select number, name from shards`,
    ]);
    const all = [home, ...others];
    const known = all.find(({ number }) => given.deployment === ours.deployment && given.number === number);
    if (known && (known.name !== name || known === home)) refuse(`That database is the shard ${known.name} already.`);
    if (known) {
      await sql`update shards set sealed_url = ${sealedUrl}, options = ${JSON.stringify(options)}::text::jsonb where name = ${name}`;
      return false;
    }
    if (all.some((shard) => shard.name === name)) refuse(`Another database is the shard ${name} already.`);
    if (all.length > MOST_SHARDS) refuse(`A deployment can add ${MOST_SHARDS} shards at most.`);
    await theirs`select join_deployment(${ours.deployment}, ${all.length})`.catch((error: unknown) => {
      if (!hasSqlState(error, /^55006$/)) throw error;
      refuse('That database has communities, or belongs to another deployment. A new shard must be unused.');
    });
    await sql`insert into shards values (${all.length}, ${name}, ${sealedUrl}, ${JSON.stringify(options)}::text::jsonb)`;
    return true;
  });
}
