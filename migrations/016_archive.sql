-- A community that has set how long events stay hot or are kept. The others have no row in any of these tables.
create table archives (
  community integer primary key references communities on delete cascade,
  -- No archived event has a higher rank, so writes and queries above it need not look.
  horizon bigint not null default -1,
  last_segment integer not null default 0,
  -- A pass goes over the old hot events by rank. This is how far it has come, and when it goes on.
  reached bigint not null default -1,
  due timestamptz not null default now(),
  -- When a segment was last written that was not full.
  flushed timestamptz not null default '-infinity',
  -- One process works on it until then.
  held_until timestamptz not null default '-infinity',
  -- The last turn left work for the next.
  unfinished boolean not null default false,
  error text
) with (fillfactor = 50);

create table archive_keys (
  community integer not null references communities on delete cascade,
  generation integer not null,
  sealed bytea not null,
  primary key (community, generation)
);

-- Where a generation's segments are, unless in the deployment's object store. A row outlives its community until the
-- objects have been deleted.
create table archive_buckets (
  community integer not null,
  generation integer not null,
  sealed bytea not null,
  primary key (community, generation)
);

-- A segment keeps its number when it is rewritten, and gets another object.
create table segments (
  community integer not null references communities on delete cascade,
  number integer not null,
  generation integer not null,
  object text not null,
  size integer not null check (size < 2 ^ 28),
  index_size integer not null check (index_size between 1 and size),
  events integer not null,
  bottom bigint not null,
  top bigint not null,
  -- Its object may hold an event that no row of `archived` points to.
  stale boolean not null,
  primary key (community, number)
);
create index segments_stale on segments (community) where stale;

-- The first 48 bits of every index key that a segment has, so that a query opens only the segments that it needs.
-- With 32, one key in 3,000 would open a segment in vain in an archive of five million events.
create table segment_keys (
  community integer not null references communities on delete cascade,
  number integer not null,
  keys bigint[] not null,
  primary key (community, number)
);
alter table segment_keys alter keys set statistics 0, alter keys set storage external;
create index segment_keys_by_key on segment_keys using gin (keys) with (fastupdate = off);

-- Objects that no segment owns. One is listed here before it is written, so no failure can leave it unknown.
create table archive_litter (
  community integer not null references communities on delete cascade,
  object text not null,
  generation integer not null,
  due timestamptz not null,
  primary key (community, object)
);

-- The `width` bytes of a card from position `at`.
create function card_field(card bytea, at integer, width integer) returns bigint language sql immutable strict
as $$ select ('x' || lpad(encode(substring(card from at for width), 'hex'), 16, '0'))::bit(64)::bigint $$;

-- What stays of an archived event: its place in the log, and what it takes to judge and to remove it. An event is
-- archived for as long as its row is here, whatever its segment still holds. `card` lacks the leading number.
create table archived (
  seq bigint not null,
  rank bigint not null,
  accepted_at timestamptz not null,
  community integer not null,
  segment integer not null,
  id uuid not null,
  author uuid not null,
  imported boolean not null,
  event_id bytea not null,
  card bytea not null,
  -- A gift wrap's recipient, and the terms of a private event.
  keeper uuid,
  terms uuid[],
  scope integer,
  expires_at bigint,
  primary key (community, seq) with (fillfactor = 100)
) with (autovacuum_vacuum_insert_scale_factor = 0.02, autovacuum_vacuum_scale_factor = 0.05);
alter table archived
  alter rank set statistics 0, alter accepted_at set statistics 0, alter author set statistics 0,
  alter id set statistics 0, alter imported set statistics 0, alter event_id set statistics 0,
  alter card set statistics 0, alter keeper set statistics 0, alter terms set statistics 0,
  alter seq set statistics 10, alter community set statistics 10, alter segment set statistics 10,
  alter scope set statistics 10, alter expires_at set statistics 10;
create unique index archived_by_id on archived (id);
create index archived_by_segment on archived (segment, community) with (fillfactor = 100);
create index archived_by_author on archived (author);
create index archived_by_keeper on archived (keeper) where keeper is not null;
create index archived_by_scope on archived (scope, community) where scope is not null;
create index archived_by_expiry on archived (expires_at) where expires_at is not null;

-- Every stored event, hot or archived. An archived one has no body here.
create view stored as
select community, seq, rank, accepted_at, imported, kind, id, card, substr(body, 8, 64) as hex, expires_at, body
from events
union all
select community, seq, rank, accepted_at, imported, card_field(card, 1, 2)::integer, id, int8send(seq) || card,
  encode(event_id, 'hex'), expires_at, null
from archived;

-- All that it takes to read a segment, but for the deployment's secret.
create view generations as
select community, (select self from communities where id = k.community) as self, generation, sealed as "sealedKey",
  (select sealed from archive_buckets where community = k.community and generation = k.generation) as "sealedBucket"
from archive_keys k;

-- For each of some searches, the numbers of the segments that have one of its keys and reach into its ranks, the
-- highest first. GIN's cost grows with the square of a look-up's keys, so they go a hundred at a time.
create function find_segments(cs integer[], ends integer[], wanted bigint[], tops bigint[], bottoms bigint[])
returns setof json language plpgsql stable
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_hashjoin = off set enable_mergejoin = off
as $$
begin
  return query
  select (
    select json_agg(json_build_array(s.number, s.top) order by s.top desc)
    from (
      select distinct k.number from generate_series(coalesce(ends[n - 1], 0) + 1, ends[n], 100) first, lateral (
        select number from segment_keys
        where keys && wanted[first : least(first + 99, ends[n])] and community + 0 = cs[n] offset 0) k) holding,
      lateral (select number, top, bottom from segments where community = cs[n] and number = holding.number limit 1) s
    where s.top >= bottoms[n] and s.bottom <= tops[n])
  from generate_series(1, cardinality(cs)) n;
end $$;

-- For each event, the number of its segment, or null if it is not archived.
create function locate_archived(c integer, seqs bigint[]) returns json language plpgsql stable
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off
as $$
begin
  return (select json_agg((select segment from archived where community = c and seq = q.seq)) from unnest(seqs) q(seq));
end $$;

-- Points a segment's number at a new object that holds the events `held`, or with none, drops it. It fails unless the
-- segment's object is still `former`, and the new one has every event that a row points to.
create function put_segment(c integer, former text, given json, index_keys bigint[], held bigint[])
returns void language plpgsql
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off
as $$
declare
  new segments := json_populate_record(null::segments, given);
  old segments;
  pointing bigint[];
begin
  -- The slow part comes before the community's writers are held up.
  if not exists (select from segment_keys where community = c and number = new.number and keys = index_keys) then
    delete from segment_keys where community = c and number = new.number;
    insert into segment_keys select c, new.number, index_keys where new.object is not null;
  end if;
  perform claim(c, null);
  delete from segments where community = c and number = new.number returning * into old;
  pointing := array(select seq from archived where segment = new.number and community = c offset 0);
  delete from archive_litter where community = c and object = new.object and due > clock_timestamp();
  if found <> (new.object is not null) or old.object is distinct from former
    or exists (select unnest(pointing) except select unnest(held)) then
    raise exception 'the segment has changed' using errcode = 'MR002';
  end if;
  insert into archive_litter select c, former, old.generation, now() where former is not null;
  if new.object is not null then
    new.community := c;
    new.events := cardinality(held);
    new.stale := cardinality(pointing) < new.events;
    insert into segments select new.*;
    update archives set horizon = greatest(horizon, new.top) where community = c;
  end if;
end $$;

-- Takes events out of the hot tables, now that a segment's object holds them. After the `last` of its events, the
-- segment is no longer stale unless one was removed meanwhile.
create function move_events(c integer, n integer, holder text, seqs bigint[], keepers uuid[], last boolean)
returns void language plpgsql
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off
set enable_hashjoin = off set enable_mergejoin = off
as $$
begin
  perform claim(c, null);
  if not exists (select from segments where community = c and number = n and object = holder) then
    raise exception 'the segment has changed' using errcode = 'MR002';
  end if;
  with moved as (
    delete from events e where e.ctid = any (array(
      select (select ctid from events where community = c and seq = q.seq) from unnest(seqs) q(seq)))
    returning e.seq, e.rank, e.accepted_at, e.by_author, e.id, e.imported, e.card, e.terms, e.expires_at,
      substr(e.body, 8, 64) as hex, card_field(e.card, 11, 4)::bit(32)::integer as audience
  ), unposted as (
    delete from postings where ctid = any (array(
      select (select p.ctid from postings p where p.term = t.term and p.rank = m.rank and p.card = m.card limit 1)
      from moved m, unnest(m.terms) t(term)))
  )
  insert into archived
  select seq, rank, accepted_at, c, n, id, by_author, imported, decode(hex, 'hex'), substring(card from 9),
    case when audience < 0 then keepers[array_position(seqs, seq)] end,
    case when audience < 0 then terms end, case when audience > 3 then audience >> 2 end, expires_at
  from moved order by seq;
  if last then
    update segments set stale = events > (select count(*) from archived where segment = n and community = c)
    where community = c and number = n;
  end if;
end $$;

-- The ranks and cards of a community's oldest hot events above rank `after` and below `before`, lowest first: `most`
-- of them, and any that tie with the last.
create function oldest_events(time_keys uuid[], after bigint, before bigint, most integer) returns bytea
language plpgsql stable
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off
as $$
begin
  return (
    select coalesce(string_agg(int8send(rank) || card, ''), '') from (
      select x.* from unnest(time_keys) k(key), lateral (
        select rank, card from events where by_time = k.key and rank > after and rank < before
        order by rank fetch first (most) rows with ties) x
      order by rank fetch first (most) rows with ties) oldest);
end $$;

-- Hot events as a segment takes them, in order: the keys of their time, kind, author and terms, and their texts.
-- Workflows and push read only the hot table, so an event that may still set off or feed one of them is left out.
create function read_moving(c integer, seqs bigint[])
returns table (seq bigint, rank bigint, kind integer, keys text, text bytea) language plpgsql stable
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off
as $$
begin
  return query
  select e.seq, e.rank, e.kind, replace(array_to_string(array[e.by_time, e.by_kind, e.by_author] || e.terms, ' '), '-', ''),
    textsend(e.body)
  from unnest(seqs) q(seq), lateral (select * from events x where x.community = c and x.seq = q.seq limit 1) e
  where q.seq not in (select r.seq from workflow_runs r where r.community = c and r.ended is null and r.seq is not null)
    and (e.imported or e.seq <= all (array(
      select coalesce((select k.seq from cursors k where k.community = c and k.consumer = l.consumer), 0)
      from leases l where l.consumer in ('workflows', 'push'))));
end $$;

-- Erases the first of these events, hot or archived, for their age. Returns their numbers.
create function lapse_events(c integer, seqs bigint[]) returns bigint[] language plpgsql
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off
as $$
begin
  perform claim(c, null);
  return erase_events(c, piece_of(array(
    select e.id from unnest(seqs) q(seq), lateral (select id from stored where community = c and seq = q.seq limit 1) e)),
    'expired');
end $$;

grant select on stored, generations to :runtime;
grant select, insert, update on archives to :runtime;
grant select, insert, update, delete on segments, archive_keys, archive_buckets to :runtime;
grant select, insert, delete on archived, segment_keys, archive_litter to :runtime;

select journal_table(name)
from unnest('{archives,archive_keys,archive_buckets,segments,segment_keys,archive_litter,archived}'::text[]) name;
