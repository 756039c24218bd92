-- Columns of type uuid hold 128-bit digests keyed by the community's salt, so each belongs to one community.

create table communities (
  id integer primary key generated always as identity,
  state text not null default 'active' check (state in ('active', 'suspended', 'deleted')),
  mode text not null check (mode in ('members', 'curated', 'open')),
  settings jsonb not null default '{}',
  salt text not null,
  self text not null,
  sealed_key bytea not null,
  created_at timestamptz not null default now(),
  erase_at timestamptz,
  check ((state = 'deleted') = (erase_at is not null))
);
create index communities_to_erase on communities (erase_at) where erase_at is not null;

create table hosts (
  host text primary key,
  community integer not null references communities on delete cascade,
  canonical boolean not null
);
create index hosts_by_community on hosts (community);

create sequence ingest_seq cache 1;

-- Every writer locks its community's row here before it takes a number. A community's numbers therefore commit in
-- order, and `seq` is its watermark: nothing at or below it is still to come.
create table heads (
  community integer primary key references communities on delete cascade,
  seq bigint not null default 0,
  epoch bigint not null default 0,
  -- When this epoch began, and the next time that a grant starts or ends.
  began timestamptz not null default now(),
  ends timestamptz not null default 'infinity'
) with (fillfactor = 20);
create index heads_by_end on heads (ends) where ends < 'infinity';

-- All access, append-only. Scope 0 is the community, and any other is a channel's number.
create table grants (
  community integer not null references communities on delete cascade,
  seq bigint not null,
  epoch bigint not null,
  subject text not null,
  scope integer not null,
  role text not null,
  granter text not null,
  justification text not null,
  recorded timestamptz not null,
  since timestamptz not null,
  until timestamptz,
  admits boolean not null,
  sponsor text,
  kinds integer[],
  interest jsonb,
  primary key (community, seq)
);
create index grants_by_subject on grants (subject, community);
create index grants_by_sponsor on grants (sponsor, community) where sponsor is not null;
create index grants_by_start on grants (community, since) where since > recorded;
create index grants_by_end on grants (community, until) where until is not null;

-- Every version of every channel, append-only. `state` is JSON as text, which keeps U+0000 whole.
create table channels (
  community integer not null references communities on delete cascade,
  seq bigint not null,
  number integer not null,
  actor text not null,
  justification text not null,
  recorded timestamptz not null,
  state text not null,
  primary key (community, seq)
);

-- Invites, join requests, reports, banned events and blocked addresses. A null detail tells pods of a removal.
create table marks (
  community integer not null references communities on delete cascade,
  type text not null,
  key text collate "C" not null,
  seq bigint not null,
  detail text,
  primary key (community, type, key)
);
create index marks_by_seq on marks (community, type, seq);

-- The ids of the commands that were applied, so that none is applied twice.
create table commands (
  community integer not null references communities on delete cascade,
  id bytea not null,
  refused boolean not null,
  primary key (community, id)
);

-- The relay-signed state of a scope shows epoch `done`, and last changed in epoch `wanted`.
create table publications (
  community integer not null references communities on delete cascade,
  scope integer not null,
  wanted bigint not null,
  done bigint not null default 0,
  not_before timestamptz not null default '-infinity',
  primary key (community, scope)
);
create index publications_due on publications (community) where wanted > done;

-- With the rows of `events`, the log: every removal and administrative act, without content.
create table acts (
  community integer not null,
  seq bigint not null,
  at timestamptz not null default now(),
  action text not null,
  -- A removal keeps the id and the number of the event that it removed, and enough to tell who could read it.
  event_id bytea,
  event_seq bigint,
  event_kind integer,
  event_audience integer,
  event_terms uuid[],
  detail jsonb,
  primary key (community, seq)
);
create index acts_on_community on acts (community, seq) where action like 'community\_%';
create index acts_by_prefix on acts (substring(event_id for 4), community) where event_id is not null;

-- `rank` orders events: created_at * 2^20, plus the id's first 20 bits inverted.
-- `card` is what a query needs to judge an event without reading its row.
create table events (
  seq bigint not null,
  rank bigint not null,
  accepted_at timestamptz not null default now(),
  community integer not null,
  kind integer not null,
  id uuid not null,
  by_time uuid not null,
  by_kind uuid not null,
  by_author uuid not null,
  expires_at bigint,
  imported boolean not null,
  card bytea not null,
  terms uuid[] not null,
  body text not null,
  primary key (community, seq)
) with (autovacuum_vacuum_insert_scale_factor = 0.02, autovacuum_vacuum_scale_factor = 0.05);
-- No plan depends on these columns' statistics, and ANALYZE would sort 30,000 of each whenever the table grew.
alter table events
  alter rank set statistics 0, alter id set statistics 0, alter by_time set statistics 0,
  alter by_kind set statistics 0, alter by_author set statistics 0, alter card set statistics 0,
  alter terms set statistics 0, alter body set statistics 0, alter accepted_at set statistics 0,
  alter imported set statistics 0,
  alter seq set statistics 10, alter community set statistics 10, alter kind set statistics 10,
  alter expires_at set statistics 10;
create unique index events_by_id on events (id);
create index events_by_time on events (by_time, rank) include (card);
create index events_by_kind on events (by_kind, rank) include (card);
create index events_by_author on events (by_author, rank) include (card);
create index events_by_expiry on events (expires_at) where expires_at is not null;

-- One row for each element of an event's `terms`.
create table postings (
  rank bigint not null,
  term uuid not null,
  card bytea not null
) with (autovacuum_vacuum_insert_scale_factor = 0.02, autovacuum_vacuum_scale_factor = 0.05);
alter table postings alter rank set statistics 0, alter term set statistics 10, alter card set statistics 0;
create index postings_by_term on postings (term, rank) include (card);

-- The newest version ever seen at each address. It outlives its event, so that deleting it revives no older one.
create table versions (
  rank bigint not null,
  community integer not null,
  address uuid primary key,
  id uuid not null,
  event_id text collate "C" not null
);
create index versions_by_community on versions (community);

-- `author` asked to delete `target` up to rank `until`: an id, an address, or (target = author) all of their events.
create table tombstones (
  until bigint not null,
  community integer not null,
  author uuid not null,
  target uuid not null,
  primary key (author, target)
);
create index tombstones_by_community on tombstones (community);

-- Removals of any size, which are carried out in pieces: every event by, or posted under, `term` up to rank `until`.
-- With a `scope`, only that channel's.
create table erasures (
  community integer not null,
  term uuid not null,
  until bigint not null,
  scope integer,
  action text not null,
  primary key (community, term)
);

create table spent_tokens (
  community integer not null,
  sig bytea not null,
  expires_at timestamptz not null,
  primary key (community, sig)
);
create index spent_tokens_by_expiry on spent_tokens (expires_at);

-- The functions below pin their plans. A plan made while a table was small would otherwise scan it once it is large.

-- Locks the community for this transaction. With an epoch, fails unless the caller's decisions still hold.
create function claim(c integer, decided_in bigint) returns bigint language plpgsql as $$
declare
  head heads;
begin
  select * into head from heads where community = c for no key update;
  if not found or (decided_in is not null and (head.epoch <> decided_in or head.ends <= clock_timestamp())) then
    raise exception 'the epoch has moved' using errcode = 'MR001';
  end if;
  return head.seq;
end $$;

-- Begins a new epoch, and notes whose relay-signed state that outdates: the scopes of the grants and channels that
-- were recorded after number `after`, and of the grants that have just started or ended. The caller has claimed the
-- community.
create function raise_epoch(c integer, after bigint default null) returns bigint language plpgsql
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_hashjoin = off set enable_mergejoin = off
as $$
declare
  moment timestamptz := date_trunc('milliseconds', clock_timestamp());
  before heads;
begin
  select * into before from heads where community = c;
  update heads set epoch = epoch + 1, began = moment, ends = least(
    (select min(since) from grants where community = c and since > recorded and since > moment),
    (select min(until) from grants where community = c and until > moment),
    'infinity')
  where community = c;

  with changed as (
    select subject, scope from grants where community = c and seq > after
    union select subject, scope from grants
      where community = c and since > recorded and since > before.began and since <= moment
    union select subject, scope from grants where community = c and until > before.began and until <= moment
    -- A deleted channel no longer lets its guests in.
    union select g.subject, g.scope from channels v, lateral (
      select subject, scope from grants where community = c and scope = v.number and admits offset 0) g
      where v.community = c and v.seq > after and v.state like '%"deleted":true%'
  ), people as (
    -- A person's standing decides whether they, and their agents, count in any channel.
    select subject from changed
    union select g.subject from changed, lateral (
      select subject from grants where sponsor = changed.subject and community = c and changed.scope = 0 offset 0) g
  ), outdated as (
    select scope from changed
    union select g.scope from people, lateral (
      select scope, bool_or(admits) over () as guest from grants where subject = people.subject and community + 0 = c) g
      where g.guest or exists (select from changed where scope = 0)
    union select number from channels where community = c and seq > after
  )
  insert into publications as p (community, scope, wanted) select c, scope, before.epoch + 1 from outdated
  on conflict (community, scope) do update set wanted = excluded.wanted;
  return before.epoch + 1;
end $$;

-- Logs an administrative act. The caller has claimed the community.
create function record_act(c integer, act text, what jsonb) returns bigint language sql as $$
  with logged as (
    insert into acts (community, seq, action, detail) values (c, nextval('ingest_seq'), act, what) returning seq
  )
  update heads set seq = logged.seq from logged where community = c returning heads.seq
$$;

-- Applies an administrative act that was decided in epoch `decided_in`. The texts in `what` hold no U+0000.
create function put_change(c integer, decided_in bigint, actor text, command bytea, what jsonb, quiet boolean)
returns table (previous bigint, head bigint) language plpgsql as $$
declare
  moment timestamptz;
  granted boolean;
begin
  previous := claim(c, decided_in);
  moment := date_trunc('milliseconds', clock_timestamp());
  if command is not null then
    insert into commands values (c, command, what ? 'refused') on conflict do nothing;
    if not found then
      raise exception 'another pod has applied the command' using errcode = 'MR001';
    end if;
  end if;

  insert into channels (community, seq, number, actor, justification, recorded, state)
  select c, record_act(c, 'channel_changed', jsonb_build_object('actor', actor, 'scope', v.number)),
    v.number, actor, v.justification, moment, v.state
  from jsonb_to_recordset(what -> 'channels') v(number integer, justification text, state text);

  -- These come by the thousand, so the watermark moves once: each update of a row passes its transaction's earlier ones.
  with g as (
    select nextval('ingest_seq') as seq, * from jsonb_to_recordset(what -> 'grants') g(
      subject text, scope integer, role text, justification text, since timestamptz, until timestamptz, admits boolean,
      sponsor text, kinds integer[], interest jsonb)
  ), logged as (
    insert into acts (community, seq, action, detail)
    select c, g.seq, 'granted', jsonb_build_object('actor', actor, 'subject', g.subject, 'scope', g.scope, 'role', g.role)
    from g
  )
  insert into grants (
    community, seq, epoch, subject, scope, role, granter, justification, recorded, since, until, admits, sponsor, kinds,
    interest)
  select c, g.seq, decided_in + 1, g.subject, g.scope, g.role, actor, g.justification, moment, greatest(g.since, moment),
    g.until, coalesce(g.admits, false), g.sponsor, g.kinds, g.interest
  from g;
  granted := found;

  -- Clearing a mark that is not there is no act.
  with k as (
    select nextval('ingest_seq') as seq, *
    from jsonb_to_recordset(what -> 'marks') k(type text, key text, detail text, watched boolean)
    where k.detail is not null or k.watched
      or (select true from marks m where m.community = c and m.type = k.type and m.key = k.key)
  ), logged as (
    insert into acts (community, seq, action, detail)
    select c, k.seq, case when k.detail is null then 'unmarked' else 'marked' end,
      jsonb_build_object('actor', actor, 'type', k.type)
    from k
  )
  insert into marks (community, type, key, seq, detail) select c, k.type, k.key, k.seq, k.detail from k
  on conflict (community, type, key) do update set seq = excluded.seq, detail = excluded.detail;
  if granted or found then
    update heads set seq = currval('ingest_seq') where community = c;
  end if;
  delete from marks m using jsonb_to_recordset(what -> 'marks') k(type text, key text, detail text, watched boolean)
  where m.community = c and m.type = k.type and m.key = k.key and k.detail is null and not k.watched;

  if what ? 'settings' then
    update communities set settings = what -> 'settings' where id = c;
    perform record_act(c, 'community_changed', jsonb_build_object('actor', actor, 'settings', what -> 'settings'));
  end if;
  if what ? 'mode' then
    update communities set mode = what ->> 'mode' where id = c;
    update publications set wanted = decided_in + 1 where community = c;
    perform record_act(c, 'community_changed', jsonb_build_object('actor', actor, 'mode', what -> 'mode'));
  end if;
  if not quiet then
    perform raise_epoch(c, previous);
  end if;
  select seq into head from heads where community = c;
  return next;
end $$;

-- Takes the turn to publish a scope's state as of epoch `shown`, or fails if another pod took it first.
create function take_publication(c integer, s integer, seen bigint, shown bigint, pause interval)
returns table (previous bigint, head bigint) language plpgsql as $$
begin
  previous := claim(c, null);
  head := previous;
  update publications set done = shown, not_before = clock_timestamp() + pause
  where community = c and scope = s and done = seen;
  if not found then
    raise exception 'another pod has published it' using errcode = 'MR001';
  end if;
  return next;
end $$;

-- The watermark and epoch of each community, after ending any epoch whose time is up.
create function read_heads(cs integer[]) returns table (community integer, seq bigint, epoch bigint)
language plpgsql as $$
declare
  due integer;
begin
  for due in select h.community from heads h where h.community = any (cs) and h.ends <= now() order by 1 loop
    perform claim(due, null);
    perform raise_epoch(due) from heads h where h.community = due and h.ends <= clock_timestamp();
  end loop;
  return query select h.community, h.seq, h.epoch from heads h where h.community = any (cs);
end $$;

-- Removes events and logs each removal. The caller has claimed the community. Returns the numbers that were there.
create function erase_events(c integer, ids uuid[], act text) returns bigint[] language plpgsql
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_hashjoin = off set enable_mergejoin = off
as $$
declare
  erased bigint[];
  last bigint;
begin
  with gone as (
    delete from events e where e.id = any (ids) returning e.seq, e.rank, e.card, e.terms, substr(e.body, 8, 64) as hex,
      e.kind, ('x' || encode(substring(e.card from 11 for 4), 'hex'))::bit(32)::integer as audience
  ), unposted as (
    delete from postings where ctid = any (array(
      select (select p.ctid from postings p where p.term = t.term and p.rank = g.rank and p.card = g.card limit 1)
      from gone g, unnest(g.terms) t(term)))
  ), cold as (
    delete from archived a where a.id = any (ids) and exists (select from archives where community = c) returning a.*
  ), outdated as (
    update segments set stale = true
    where community = c and number = any (array(select distinct segment from cold)) and not stale
  ), logged as (
    insert into acts (community, seq, action, event_id, event_seq, event_kind, event_audience, event_terms)
    select c, nextval('ingest_seq'), act, decode(hex, 'hex'), seq, kind, audience, case when audience < 0 then terms end
    from (
      select hex, seq, kind, audience, terms from gone
      union all select encode(event_id, 'hex'), seq, card_field(card, 1, 2), card_field(card, 3, 4)::bit(32)::integer, terms
      from cold) removed
    returning seq, event_seq
  )
  select array_agg(event_seq), max(seq) into erased, last from logged;
  if last is not null then
    update heads set seq = last where community = c;
  end if;
  return erased;
end $$;

-- Stores a run of events, in which no id or address comes twice. The arrays go by event, except `terms` and
-- `term_owners`, which go by posting. `addresses`, `keepers` and `expiries` are null when no event has one.
-- Each outcome is the event's ingest_seq, or 0 (already stored), -1 (deleted) or -2 (replaced).
create function put_events(
  c integer, decided_in bigint, time_keys uuid[], ids uuid[], kind_keys uuid[], authors uuid[], kinds integer[],
  ranks bigint[], cards bytea, term_ends integer[], terms uuid[], term_owners integer[], lines text,
  addresses uuid[], keepers uuid[], expiries bigint[], is_import boolean,
  out previous bigint, out head bigint, out outcomes bigint[], out erased bigint[]
) language plpgsql
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off
as $$
declare
  bodies text[] := string_to_array(lines, e'\n');
  width integer := length(cards) / cardinality(ids);
  losers uuid[];
begin
  previous := claim(c, decided_in);

  if addresses is not null then
    with won as (
      insert into versions as v (rank, community, address, id, event_id)
      select o.rank, c, o.address, o.id, substr(o.body, 8, 64)
      from unnest(ranks, addresses, ids, bodies) o(rank, address, id, body) where o.address is not null
      on conflict (address) do update set rank = excluded.rank, id = excluded.id, event_id = excluded.event_id
      where (excluded.rank, v.event_id) > (v.rank, excluded.event_id)
      returning v.address
    )
    -- The subquery still sees the rows as they were before the upsert.
    select array_remove(array_agg((select v.id from versions v where v.address = won.address)), null)
    into losers from won;
    if cardinality(losers) > 0 then
      erased := erase_events(c, losers, 'replaced');
    end if;
  end if;

  -- NIP-09: a deletion cannot be deleted. NIP-62: a request to vanish cannot be, and erases deletions too.
  outcomes := array(
    select case
      when (select true from events e where e.id = o.id) then 0
      when o.rank <= (select horizon from archives where community = c)
        and (select true from archived a where a.id = o.id) then 0
      when o.kind <> 62 and (select true from tombstones t where t.author = o.author limit 1) and (
        select true from tombstones t
        where t.author = o.author and t.until >= o.rank
          and t.target = any (array[o.author, o.address, case when o.kind <> 5 then o.id end]) limit 1) then -1
      when o.keeper is not null and (
        select true from tombstones t
        where t.author = o.keeper and t.until >= o.rank and t.target = any (array[o.keeper, o.id]) limit 1) then -1
      when o.address is not null and (select v.id from versions v where v.address = o.address) <> o.id then -2
      else nextval('ingest_seq') end
    from (select unnest(ids) id, unnest(authors) author, unnest(kinds) kind, unnest(ranks) rank,
                 unnest(addresses) address, unnest(keepers) keeper) o);

  insert into events (seq, rank, community, kind, id, by_time, by_kind, by_author, expires_at, imported, card, terms, body)
  select outcomes[n], ranks[n], c, kinds[n], ids[n], time_keys[n], kind_keys[n], authors[n], o.expiry, is_import,
    int8send(outcomes[n]) || substring(cards from (n - 1) * width + 1 for width),
    terms[coalesce(term_ends[n - 1], 0) + 1 : term_ends[n]], o.body
  from (select generate_series(1, cardinality(ids)) n, unnest(expiries) expiry, unnest(bodies) body) o
  where outcomes[n] > 0;

  insert into postings (rank, term, card)
  select ranks[n], p.term, int8send(outcomes[n]) || substring(cards from (n - 1) * width + 1 for width)
  from (select unnest(terms) term, unnest(term_owners) n) p
  where outcomes[n] > 0;

  update heads set seq = greatest(seq, (select max(o) from unnest(outcomes) o)) where community = c
  returning seq into head;
end $$;

-- Records deletions, so that a late target stays out, and removes the targets that are here. A gift wrap's
-- recipient is among its terms, and may delete it as its author may.
create function put_tombstones(
  c integer, decided_in bigint, authors uuid[], targets uuid[], untils bigint[],
  out previous bigint, out head bigint, out erased bigint[]
) language plpgsql
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off
as $$
begin
  previous := claim(c, decided_in);

  insert into tombstones as t (until, community, author, target)
  select max(o.until), c, o.author, o.target from unnest(untils, authors, targets) o(until, author, target)
  group by o.author, o.target
  on conflict (author, target) do update set until = excluded.until where excluded.until > t.until;

  insert into erasures as x (community, term, until, action)
  select c, o.author, max(o.until), 'vanished' from unnest(untils, authors, targets) o(until, author, target)
  where o.target = o.author group by o.author
  on conflict (community, term) do update set until = greatest(x.until, excluded.until);

  erased := erase_events(c, array(
    select coalesce((
      select e.id from events e
      where e.id = coalesce((select v.id from versions v where v.address = o.target), o.target)
        and e.rank <= o.until and e.kind not in (5, 62) and (e.by_author = o.author or o.author = any (e.terms))
      limit 1), (
      select a.id from archived a where a.id = o.target and array_position(array[a.author, a.keeper], o.author) > 0))
    from unnest(untils, authors, targets) o(until, author, target)), 'deleted');

  select seq into head from heads where community = c;
end $$;

-- The first of these events, up to about 20,000 terms of 16 bytes. Each term is a posting to delete, and a piece that
-- timed out would be tried for ever.
create function piece_of(ids uuid[]) returns uuid[] language plpgsql stable
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off
as $$
begin
  return array(
    select id from (
      select o.id, sum((select pg_column_size(e.terms) from events e where e.id = o.id))
        over (rows between unbounded preceding and 1 preceding) as bytes
      from unnest(ids) o(id)) running
    where coalesce(bytes, 0) < 320000);
end $$;

-- Carries out one piece of a community's pending erasures. Returns whether there was one.
create function erase_piece(c integer, most integer) returns boolean language plpgsql
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off
as $$
declare
  job erasures;
  ids uuid[];
  piece uuid[];
begin
  perform claim(c, null);
  select * into job from erasures where community = c limit 1;
  if not found then
    return false;
  end if;
  ids := array(select id from events where by_author = job.term and rank <= job.until and kind <> 62 limit most)
    || array(
      select (select e.id from events e
              where e.community = c and e.seq = ('x' || encode(substring(p.card for 8), 'hex'))::bit(64)::bigint)
      from postings p where p.term = job.term and p.rank <= job.until
        and (job.scope is null or ('x' || encode(substring(p.card from 11 for 4), 'hex'))::bit(32)::integer >> 2 = job.scope)
      limit most)
    || array(select id from archived where author = job.term and rank <= job.until limit most)
    || array(select id from archived where keeper = job.term and rank <= job.until limit most)
    || array(select id from archived where scope = job.scope and community = c limit most);
  piece := piece_of(ids);
  perform erase_events(c, piece, job.action);
  if cardinality(ids) < most and cardinality(piece) = cardinality(ids) then
    delete from erasures where community = c and term = job.term;
  end if;
  return true;
end $$;

-- The arguments of `scan` as numbered rows. The planner inlines it.
create function ranges(keys uuid[], tops bigint[], bottoms bigint[], takes integer[])
returns table (n integer, key uuid, top bigint, bottom bigint, take integer) language sql immutable as $$
  select generate_series(0, cardinality(keys) - 1), unnest(keys), unnest(tops), unnest(bottoms), unnest(takes)
$$;

-- Reads many ranges of one index: for each, its `take` highest ranks from `bottom` to `top`, and any that tie with
-- the last. Each entry is the range's number, a rank and a card. A look-up by id has read the row anyway, so a body of
-- up to 2,048 bytes follows its card; an archived event has none, and its range's number is inverted to say so. Each
-- index has its own statement, since a plan pays to open all that it names.
create function scan(
  source text, keys uuid[], tops bigint[], bottoms bigint[], takes integer[], cs integer[],
  out entries bytea, out horizons json
) language plpgsql stable
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off
as $$
begin
  -- In the entries' own snapshot, so that a reader knows where it may have missed an event that was moved.
  -- Each new segment updates its archive's row, so that row's xmin is a version of the archive.
  if source <> 'id' then
    select json_object_agg(community, json_build_array(horizon, xmin::text)) into horizons
    from archives where community = any (cs) and horizon >= 0;
  end if;
  case source
    when 'id' then entries := (
      select string_agg(coalesce((
        select int4send(q.n) || int8send(rank)
          || case when octet_length(body) < 2048 then card || textsend(body || ']') else card end
        from events where id = q.key and rank + 0 between q.bottom and q.top), (
        select int4send(~q.n) || int8send(rank) || int8send(seq) || card
        from archived where id = q.key and rank + 0 between q.bottom and q.top)), '')
      from ranges(keys, tops, bottoms, takes) q);
    when 'postings' then entries := (
      select string_agg(int4send(q.n) || int8send(x.rank) || x.card, '')
      from ranges(keys, tops, bottoms, takes) q, lateral (
        select rank, card from postings where term = q.key and rank between q.bottom and q.top
        order by rank desc fetch first (q.take) rows with ties) x);
    when 'author' then entries := (
      select string_agg(int4send(q.n) || int8send(x.rank) || x.card, '')
      from ranges(keys, tops, bottoms, takes) q, lateral (
        select rank, card from events where by_author = q.key and rank between q.bottom and q.top
        order by rank desc fetch first (q.take) rows with ties) x);
    when 'kind' then entries := (
      select string_agg(int4send(q.n) || int8send(x.rank) || x.card, '')
      from ranges(keys, tops, bottoms, takes) q, lateral (
        select rank, card from events where by_kind = q.key and rank between q.bottom and q.top
        order by rank desc fetch first (q.take) rows with ties) x);
    when 'time' then entries := (
      select string_agg(int4send(q.n) || int8send(x.rank) || x.card, '')
      from ranges(keys, tops, bottoms, takes) q, lateral (
        select rank, card from events where by_time = q.key and rank between q.bottom and q.top
        order by rank desc fetch first (q.take) rows with ties) x);
  end case;
end $$;

-- An event as a pod caches it: its rank, its card and every key that it is indexed under. The planner inlines these two.
create function index_entry(e events) returns bytea language sql stable as $$
  select int8send(e.rank) || e.card || array_send(array[e.id, e.by_time, e.by_kind, e.by_author] || e.terms)
$$;
create function index_weight(e events) returns integer language sql stable as $$
  select 1 + pg_column_size(e.terms) / 128
$$;

-- For a cached index that has the events above rank `floor` as of number `after`: the entries and removals since then,
-- up to number `through`. If that is the head, and with the keys of `events_by_time`, also the older entries down to
-- rank `lowest`. Each part ends at a weight of `most`. With no `after`, the index begins at the head.
create function read_index(
  c integer, after bigint, floor bigint, most integer, time_keys uuid[],
  out head bigint, out server text, out through bigint, out lowest bigint, out entries bytea, out removed bigint[],
  out horizon json
) language plpgsql stable
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off
as $$
begin
  select seq, seq, floor + 1, '', '{}', pg_postmaster_start_time(),
    (select json_build_array(a.horizon, a.xmin::text) from archives a where community = c and a.horizon >= 0)
  into head, through, lowest, entries, removed, server, horizon from heads where community = c;

  if head > after then
    through := least(head,
      (select seq from acts where community = c and seq > after order by seq offset most limit 1),
      (select seq from (
        select seq, sum(index_weight(e)) over (order by seq rows unbounded preceding) as weight
        from events e where community = c and seq > after) running where weight >= most limit 1));
    select coalesce(string_agg(index_entry(e), ''), '') into entries
    from events e where community = c and seq > after and seq <= through and rank > floor;
    removed := array(
      select event_seq from acts where community = c and seq > after and seq <= through and event_seq is not null);
  end if;

  if time_keys is not null and through = head then
    select coalesce(max((
      select rank from (
        select rank, sum(index_weight(e)) over (order by rank desc rows unbounded preceding) as weight
        from events e where by_time = key and rank <= floor) running where weight >= most limit 1)), 0)
    into lowest from unnest(time_keys) key;
    entries := entries || coalesce((
      select string_agg(index_entry(e), '') from events e where by_time = any (time_keys) and rank between lowest and floor
    ), '');
  end if;
end $$;

-- The text of each event, in order and each followed by "]". One that is gone leaves only its "]".
create function read_bodies(cs integer[], seqs bigint[]) returns bytea language plpgsql stable
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off
as $$
begin
  return textsend(array_to_string(array(
    select (select body from events where community = q.c and seq = q.seq)
    from (select unnest(cs) c, unnest(seqs) seq) q), ']', '') || ']');
end $$;

-- Erases one piece of a deleted community whose grace period is over, or of a copy that was given up or whose copier
-- has died. Returns whether more is left.
-- It is the only way for the runtime role to remove a grant or an act.
create function purge_community(c integer, most integer) returns boolean language plpgsql security definer
set search_path = public, pg_temp
as $$
begin
  perform from heads where community = c for update;
  -- What a move leaves behind has no head, and two purges at once would each take the other's rows for gone.
  perform from communities where id = c for no key update;
  delete from arrivals where community = c and until <= now();
  if not exists (select from communities where id = c and erase_at <= now())
    or exists (select from arrivals where community = c) then
    return false;
  end if;
  delete from hosts where community = c;
  -- From here on, no copy of a segment can be read.
  delete from archive_keys where community = c;
  -- This waits for any batch that a consumer is still writing.
  delete from cursors where community = c;
  insert into purges values (c) on conflict do nothing;
  if clear_piece(null, c, most) then
    return true;
  end if;
  if erase_events(c, piece_of(array(select id from events where community = c limit most)), 'purged') is not null then
    return true;
  end if;
  delete from archived where ctid = any (array(select ctid from archived where community = c limit most));
  if found then
    return true;
  end if;
  delete from acts where ctid = any (array(select ctid from acts where community = c limit most));
  if found then
    return true;
  end if;
  delete from versions where ctid = any (array(select ctid from versions where community = c limit most));
  if found then
    return true;
  end if;
  delete from tombstones where ctid = any (array(select ctid from tombstones where community = c limit most));
  if found then
    return true;
  end if;
  delete from erasures where community = c;
  delete from communities where id = c;
  return false;
end $$;

revoke execute on function purge_community from public;
grant execute on function purge_community to :runtime;
grant usage on sequence ingest_seq to :runtime;
grant select, insert on grants, channels, commands, acts to :runtime;
grant select, insert, update on communities, heads, versions, tombstones, publications to :runtime;
grant select, insert, delete on events, postings, spent_tokens, hosts to :runtime;
grant select, insert, update, delete on erasures, marks to :runtime;
