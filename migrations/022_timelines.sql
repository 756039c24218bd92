-- A database cannot tell whether it was only restarted, or is a replica or a copy that lacks the last commits. So each
-- time it finds itself on another server, or on one that has started again, it begins a new timeline, whose numbers and
-- epochs lie above all that an earlier one can have given out. Whoever still holds a number can then ask if it was lost.
create table timeline (
  -- No number or epoch of this timeline is below it.
  first bigint not null,
  -- The `server_identity()` under which it began.
  server text not null,
  -- It has been held against the other shards, for the moves and the communities that it may have forgotten.
  reconciled boolean not null default false,
  only_row boolean primary key default true check (only_row)
);

-- The start time changes with a promotion and with any restore of files. The rest changes with the restore of a dump.
create function server_identity() returns text language plpgsql stable as $$
begin
  return concat_ws(' ', extract(epoch from pg_postmaster_start_time()),
    (select oid from pg_database where datname = current_database()), pg_relation_filenode('public.timeline'));
end $$;

-- A database that is in use may have been restored just before this migration.
insert into timeline select 0, case when exists (select from communities) then '' else server_identity() end;

-- Begins a timeline, unless the present one is this server's and lies above the number or epoch `used`.
create function begin_timeline(used bigint) returns bigint language plpgsql security definer
set search_path = public, pg_temp
as $$
declare
  present timeline;
  highest bigint;
  -- No shard gives out 250,000 numbers a second for long, so this is above the numbers that were lost too.
  start bigint := floor(extract(epoch from clock_timestamp() - '2026-01-01Z') * 250000);
begin
  if used > 2 ^ 51 then
    raise exception 'no deployment has numbers as high as %', used using errcode = '22003';
  end if;
  select * into present from timeline where only_row for no key update;
  if present.server = server_identity() and present.first > used then
    return present.first;
  end if;
  select greatest(used, present.first, max(seq), max(epoch), (select last_value from ingest_seq)) into highest from heads;
  if start <= highest then
    -- The clock is behind, or once was ahead. It still keeps two restores of one backup apart.
    start := highest + (1::bigint << 32) + (start & 4294967295);
  end if;
  perform setval('ingest_seq', start);
  update timeline set first = start, server = server_identity(), reconciled = false where only_row;
  -- What a consumer or a worker took from the timeline before must not be finished in this one.
  update leases set term = start;
  perform setval('jobs_id_seq', last_value + (1 << 20)) from jobs_id_seq;
  return start;
end $$;

-- The first number of the present timeline. On a server that takes writes, it begins one if that is due.
create function current_timeline() returns bigint language plpgsql as $$
declare
  present timeline;
begin
  select * into present from timeline where only_row;
  if present.server = server_identity() or current_setting('transaction_read_only')::boolean then
    return present.first;
  end if;
  return begin_timeline(-1);
end $$;

-- Locks the community for this transaction. With an epoch, fails unless the caller's decisions still hold.
-- A community's first write in a timeline is preceded by an act that says which number its log had reached.
create or replace function claim(c integer, decided_in bigint) returns bigint language plpgsql as $$
declare
  first bigint := current_timeline();
  head heads;
begin
  select * into head from heads where community = c for no key update;
  if not found or (decided_in is not null and (head.epoch <> decided_in or head.ends <= clock_timestamp())) then
    raise exception 'the epoch has moved' using errcode = 'MR001';
  end if;
  if head.seq between 1 and first - 1 then
    return record_act(c, 'timeline_began', jsonb_build_object('after', head.seq));
  end if;
  return head.seq;
end $$;

-- An epoch that was lost is never reached again, so nothing that was decided in it can be committed.
create function skip_lost_epochs() returns trigger language plpgsql as $$
begin
  new.epoch := greatest(new.epoch, (select first from public.timeline where only_row));
  return new;
end $$;
create trigger raised before update of epoch on heads for each row
when (new.epoch > old.epoch) execute function skip_lost_epochs();

-- Locks and moves a cursor. Fails unless the lease is still the caller's and the cursor is as the caller saw it.
create or replace function move_cursor(who text, held bigint, c integer, after bigint, through bigint, to_clear boolean)
returns void language plpgsql as $$
begin
  -- A new timeline ends the term.
  perform current_timeline();
  -- A crash loses the cursor and its effect together, and the batch is then taken again.
  set local synchronous_commit = off;
  insert into cursors (community, consumer) select id, who from communities where id = c and after = 0
  on conflict do nothing;
  update cursors set seq = through, failures = 0, error = null
  where community = c and consumer = who and seq = after and clearing = to_clear;
  if not found or not exists (select from leases where consumer = who and term = held)
    or exists (select from communities where id = c and erase_at <= clock_timestamp()) then
    raise exception 'the lease or the cursor has moved' using errcode = 'MR002';
  end if;
end $$;

-- A head that was stored for an entry which the database has lost since it was read would break the chain for good.
create function require_audit_entry(c integer, number bigint, digest bytea) returns void language plpgsql as $$
begin
  if not exists (select from audit_entries where community = c and entry = number and hash = digest) then
    raise exception 'the entry that was signed is no longer in the chain' using errcode = 'MR002';
  end if;
end $$;

-- A move cannot outlast the timeline of either shard: the copy may have what the original lost, or lack what it was sent.
alter table moves add column timeline bigint;
alter table moves alter timeline set default current_timeline();

revoke execute on function begin_timeline from public;
grant execute on function begin_timeline to :runtime;
grant select, update (reconciled) on timeline to :runtime;
