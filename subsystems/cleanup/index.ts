// Deletions by filter. Each is a row of the job queue, whose payload holds how far it has come.

import { CommunitySql, plainArray, type Queries, type Statement } from '../../schema/sql.ts';

export const DELETION_JOB = 'deletion';

export interface DeletionRequest {
  readonly id: string;
  readonly actor: string;
  /** As JSON. */
  readonly filter: string;
  /** The last number of the log that it may take. Without one, that is where the log stands when it is recorded. */
  readonly through?: number;
}

export interface Deletion extends Required<DeletionRequest> {
  /** In Unix seconds. */
  readonly began: number;
  readonly erased: number;
  /** Nothing above this sort key is left to erase. */
  readonly top?: number;
}

/** A command that does the work itself keeps the pods off its job for this long with each piece. */
const HEAD_START = '10 seconds';

/** Records a deletion in the log and in the queue, as a part of an act. */
export function beginDeletion(sql: Queries, community: number, request: DeletionRequest, byPod: boolean): Statement {
  const { id, actor, filter } = request;
  return sql`
    with logged as (
      select record_act(${community}, 'deletion_began', ${JSON.stringify({ actor, deletion: id, filter })}::text::jsonb) as head
    ), queued as (
      insert into jobs (community, type, key, payload, due)
      select ${community}, ${DELETION_JOB}, ${id},
        (jsonb_build_object('through', head, 'began', epoch_ms(now()) / 1000, 'erased', 0)
          || ${JSON.stringify(request)}::text::jsonb)::text,
        now() + case when ${byPod} then interval '0' else ${HEAD_START}::interval end
      from logged)
    select head from logged`;
}

/** One community's deletions. Two processes may work on one at once, and then count each event once. */
export class DeletionQueue extends CommunitySql {
  /** Those that have not ended, oldest first. */
  async list(): Promise<Deletion[]> {
    const rows = await this.sql<{ payload: string }[]>`
      select payload from jobs where community = ${this.community} and type = ${DELETION_JOB} order by id`;
    return rows.map(({ payload }) => JSON.parse(payload));
  }

  /**
   * Erases as many of these events as fit a short transaction, and records that with them. Gives their numbers and the
   * count so far, or nothing once the deletion has ended.
   */
  async erase(
    id: string,
    seqs: readonly number[],
    top: number,
  ): Promise<{ gone: number[]; erased: number } | undefined> {
    const [piece] = await this.claiming(
      (sql) => sql<{ gone: number[]; erased: number }[]>`
      with piece as materialized (
        select id as job, coalesce(erase_events(${this.community}, piece_of(array(
          select (select id from stored where community = ${this.community} and seq = q.seq limit 1)
          from unnest(${plainArray(seqs)}::bigint[]) q(seq))), 'moderated'), '{}') as gone
        from jobs where community = ${this.community} and type = ${DELETION_JOB} and key = ${id})
      update jobs set due = case when held then due else now() + ${HEAD_START}::interval end,
        payload = (payload::jsonb || jsonb_build_object(
          'top', ${top}::bigint, 'erased', (payload::jsonb -> 'erased')::bigint + cardinality(gone)))::text
      from piece where id = job returning to_json(gone) as gone, (payload::jsonb -> 'erased')::bigint as erased`,
    );
    return piece;
  }

  /** Ends a deletion and records its count, which it gives unless the deletion had ended before. */
  async end(id: string, cancelledBy?: string): Promise<number | undefined> {
    const [ended] = await this.claiming(
      (sql) => sql<{ erased: number }[]>`
      with ended as (
        delete from jobs where community = ${this.community} and type = ${DELETION_JOB} and key = ${id} returning payload::jsonb)
      select (payload -> 'erased')::bigint as erased,
        record_act(${this.community}, ${cancelledBy ? 'deletion_cancelled' : 'deletion_finished'}, jsonb_build_object(
          'actor', coalesce(${cancelledBy ?? null}::text, payload ->> 'actor'), 'deletion', ${id}::text,
          'erased', payload -> 'erased'))
      from ended`,
    );
    return ended?.erased;
  }
}
