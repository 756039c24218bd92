-- A removal has three steps. Its own commit hides the events and logs it. What restates them is then erased, by way of
-- `pending_removals`. The rows of events that were too large to delete in the commit go last, in pieces.

-- Removals whose copies have yet to be erased. By `type`, `target` is:
--   event    the id of an event that was removed, whose number was `seq`. If a release that indexed no copies may have
--            quoted it in a workflow, `until` is the second at which it was accepted.
--   id       an id that `author` asked to delete, or with no author a moderator. It may never have been stored.
--   address  an address that `author` deleted up to the second `until`
--   author   a key that vanished at the second `until`
--   channel  the number of a deleted channel
--   acts     such a key or number, whose acts have been redacted up to number `seq`
create table pending_removals (
  community integer not null references communities on delete cascade,
  key text collate "C" not null,
  type text not null,
  target text not null,
  author text,
  seq bigint not null default 0,
  until bigint not null default 0,
  action text not null,
  -- The term of the author whose answer waits for it, or the nil uuid for moderators.
  requester uuid,
  due timestamptz not null default now(),
  primary key (community, key)
) with (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 5000);
create index pending_removals_by_due on pending_removals (due);
create index pending_removals_by_requester on pending_removals (requester);

-- The act numbered `seq` lost its text by the act numbered `act`.
create table redactions (
  community integer not null references communities on delete cascade,
  act bigint not null,
  seq bigint not null,
  primary key (community, act, seq)
);
create index redactions_by_seq on redactions (community, seq, act);

create index attachments_by_event on attachments (community, seq);
create index workflow_runs_by_event on workflow_runs (community, seq) where seq is not null;

-- Takes events out of every index but `postings`, at a cost that does not depend on their size. A detached row is
-- filed under the negated number of its community, where only `scan` and `delete_detached` look.
create function detach_events(c integer, ids uuid[]) returns void language plpgsql security definer
set search_path = public, pg_temp
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off
as $$
declare
  nil uuid := '00000000000000000000000000000000';
begin
  with detached as (
    update events set community = -c, id = gen_random_uuid(), by_time = nil, by_kind = nil, by_author = nil, expires_at = null
    where id = any (ids) and community + 0 = c returning seq
  )
  insert into move_journal (community, name, before)
  select c, 'events', seq from detached where exists (select from moves where community = c and phase = 'leaving');
end $$;

create function delete_event_rows(ids uuid[]) returns void language plpgsql
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_hashjoin = off set enable_mergejoin = off
as $$
begin
  with gone as (delete from events e where e.id = any (ids) returning e.rank, e.card, e.terms)
  delete from postings where ctid = any (array(
    select (select p.ctid from postings p where p.term = t.term and p.rank = g.rank and p.card = g.card limit 1)
    from gone g, unnest(g.terms) t(term)));
end $$;

-- About how many postings it would take as long to delete. It reads nothing that is stored out of line.
create function deletion_cost(e events) returns integer language sql stable as $$
  select pg_column_size(e.terms) / 16 + pg_column_size(e.body) / 1000
$$;

-- Deletes a piece of the detached events of one community or of all, and says whether there were any. No writer waits
-- for it.
create function delete_detached(c integer) returns boolean language plpgsql
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off
as $$
declare
  owner integer := coalesce(-c, (select min(community) from events));
  ids uuid[];
begin
  if owner is null or owner > 0 then
    return false;
  elsif c is not null then
    perform pg_advisory_xact_lock(19, owner);
  elsif not pg_try_advisory_xact_lock(19, owner) then
    return false;
  end if;
  ids := array(
    select id from (
      select id, sum(deletion_cost(e)) over (order by seq rows between unbounded preceding and 1 preceding) as cost
      from events e where community = owner order by seq limit 500) running
    where coalesce(cost, 0) < 20000);
  perform delete_event_rows(ids);
  return ids <> '{}';
end $$;

-- Removes events, logs each removal, and notes that their copies are to follow. The caller has claimed the community.
-- Returns the numbers that were there. Unless `waiting` is given, each event's author is taken to have asked.
create function erase_events(c integer, ids uuid[], act text, waiting uuid) returns bigint[] language plpgsql
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_hashjoin = off set enable_mergejoin = off
as $$
declare
  erased bigint[];
  last bigint;
  light uuid[];
  heavy uuid[];
begin
  with hot as (
    select e.id, e.seq, e.kind, e.by_author as author, e.terms, e.accepted_at, substr(e.body, 8, 64) as hex,
      card_field(e.card, 11, 4)::bit(32)::integer as audience,
      sum(deletion_cost(e)) over (rows unbounded preceding) > 5000 as deferred
    from events e where e.id = any (ids)
  ), cold as (
    delete from archived a where a.id = any (ids) and exists (select from archives where community = c) returning a.*
  ), outdated as (
    update segments set stale = true
    where community = c and number = any (array(select distinct segment from cold)) and not stale
  ), removed as (
    select hex, seq, kind, audience, author, terms, accepted_at from hot
    union all select encode(event_id, 'hex'), seq, card_field(card, 1, 2), card_field(card, 3, 4)::bit(32)::integer, author,
      terms, accepted_at
    from cold
  ), logged as (
    insert into acts (community, seq, action, event_id, event_seq, event_kind, event_audience, event_terms)
    select c, nextval('ingest_seq'), act, decode(hex, 'hex'), seq, kind, audience, case when audience < 0 then terms end
    from removed returning seq, event_seq
  ), noted as (
    -- A replaced event takes only its edits with it, and only a channel's contents have those.
    insert into pending_removals (community, key, type, target, seq, action, until, requester)
    select c, hex, 'event', hex, seq, act,
      case when audience > 0 and accepted_at < (select applied_at + interval '1 day' from migrations where name = '019_erasure.sql')
        then epoch_ms(accepted_at) / 1000 else 0 end,
      coalesce(waiting, case when act = 'moderated' then '00000000000000000000000000000000' else author end)
    from removed where act <> 'purged' and (act <> 'replaced' or (audience > 0 and audience & 3 = 0))
    on conflict (community, key) do update set seq = excluded.seq, action = excluded.action
  )
  select array_agg(event_seq), max(seq), array(select id from hot where not deferred), array(select id from hot where deferred)
  into erased, last, light, heavy from logged;
  if last is not null then
    perform delete_event_rows(light);
    perform detach_events(c, heavy) where heavy <> '{}';
    update heads set seq = last where community = c;
  end if;
  return erased;
end $$;

create or replace function erase_events(c integer, ids uuid[], act text) returns bigint[] language sql
as $$ select erase_events(c, ids, act, null) $$;

-- The first of these events, up to about 20,000 terms of private ones, which their removals have to keep.
create or replace function piece_of(ids uuid[]) returns uuid[] language plpgsql stable
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off
as $$
begin
  return array(
    select id from (
      select o.id, sum((select pg_column_size(e.terms) from events e where e.id = o.id and get_byte(e.card, 10) > 127))
        over (rows between unbounded preceding and 1 preceding) as bytes
      from unnest(ids) o(id)) running
    where coalesce(bytes, 0) < 320000);
end $$;

-- It passes over the postings of detached events.
create or replace function scan(
  source text, keys uuid[], tops bigint[], bottoms bigint[], takes integer[], cs integer[],
  out entries bytea, out horizons json
) language plpgsql stable
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off
as $$
declare
  negated integer[];
begin
  -- In the entries' own snapshot, so that a reader knows where it may have missed an event that was moved.
  -- Each new segment updates its archive's row, so that row's xmin is a version of the archive.
  if source <> 'id' then
    select json_object_agg(community, json_build_array(horizon, xmin::text)) into horizons
    from archives where community = any (cs) and horizon >= 0;
  end if;
  if source = 'postings' then
    negated := array(select -c from unnest(cs) c where (select true from events where community = -c limit 1));
    source := case when negated = '{}' then source else 'attached postings' end;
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
    -- A restored copy has the numbers of its original, so a detached number may be a neighbour's.
    when 'attached postings' then entries := (
      select string_agg(int4send(q.n) || int8send(x.rank) || x.card, '')
      from ranges(keys, tops, bottoms, takes) q, lateral (
        select rank, card from postings p where term = q.key and rank between q.bottom and q.top and case
          when (select true from events where community = any (negated) and seq = card_field(p.card, 1, 8) limit 1) then (
            select true from events
            where community = any (cs) and seq = card_field(p.card, 1, 8) and q.key = any (terms) limit 1)
          else true end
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

-- Keeps out the copies whose originals have gone, by a tombstone in each copy's own name. The arrays go by original.
create function bar_copies(
  c integer, decided_in bigint, copy_authors uuid[], copy_ids uuid[], hexes text[], ids uuid[], authors uuid[],
  addresses uuid[], ranks bigint[], needed boolean[], out previous bigint
) language plpgsql
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off
as $$
begin
  previous := claim(c, decided_in);
  insert into tombstones (until, community, author, target)
  select 2 ^ 53 - 1, c, o.copy_author, o.copy_id
  from unnest(copy_authors, copy_ids, hexes, ids, authors, addresses, ranks, needed)
    o(copy_author, copy_id, hex, id, author, address, rank, needed)
  where (select true from stored s where s.id = o.id limit 1) is null and (o.needed
    or (select true from tombstones t
        where t.author = o.author and t.until >= o.rank and t.target = any (array[o.author, o.address, o.id]) limit 1)
    or (select true from marks where community = c and type = 'banned-event' and key = o.hex and detail is not null)
    or (select true from acts
        where substring(event_id for 4) = decode(left(o.hex, 8), 'hex') and event_id = decode(o.hex, 'hex')
          and community + 0 = c and action <> 'replaced' limit 1))
  on conflict do nothing;
end $$;

-- Takes from runs all that they were given or have learnt. One that is over is deleted, and any other is cancelled.
-- A pod that is working on one loses its lease, and can save nothing.
create function erase_runs(c integer, runs uuid[], cause text) returns void language plpgsql
set plan_cache_mode = force_generic_plan set enable_seqscan = off
as $$
begin
  update jobs set fence = fence + 1, held = false, due = now(), again = null, attempt = 0, outbox = null
  where community = c and type = 'run' and key = any (runs::text[]);
  delete from workflow_runs where community = c and id = any (runs) and (ended is not null or cause is null);
  update workflow_runs set status = 'cancelled', ended = epoch_ms(now()), until = null, approval = null, decision = null,
    state = (
      select json_strip_nulls(json_build_object(
        'event', substring(state from '^\{"event":"([0-9a-f]{64})"'), 'steps', '[]'::json, 'outputs', '[]'::json,
        'noted', noted + 1, 'error', cause, 'notices', json_build_array(json_build_object(
          'kind', 46007, 'created_at', epoch_ms(now()) / 1000, 'tags', '[]'::json,
          'detail', json_build_object('order', noted, 'status', 'cancelled', 'error', cause, 'steps', '[]'::json)))))
      from (select substring(state from '"noted":(\d+)')::integer as noted) n)
  where community = c and id = any (runs);
end $$;

-- Erases a piece of what the tables of workflows hold of these removals, and says whether there may be more. It looks
-- before it claims the community, since a key's runs have no index.
create function erase_from_workflows(c integer, removals pending_removals[], grace integer) returns boolean
language plpgsql set plan_cache_mode = force_generic_plan set enable_seqscan = off
as $$
declare
  seqs bigint[] := array(select seq from unnest(removals) where type = 'event' and action <> 'replaced');
  ended_workflows bigint[];
  disowned bigint[];
  of_events uuid[];
  of_authors uuid[];
  of_ended uuid[];
  of_disowned uuid[];
begin
  if not exists (select from workflows where community = c) then
    return false;
  end if;
  ended_workflows := array(
    select number from workflows where community = c and (event_seq = any (seqs)
      or scope::text = any (array(select target from unnest(removals) where type = 'channel'))
      or (event is null and exists (
        select from unnest(removals) r where r.type = 'address' and r.target = format('30620:%s:%s', owner, id)
          and applied_at(c, since) <= to_timestamp(r.until + 1)))));
  disowned := array(
    select w.number from unnest(removals) r, workflows w
    where r.type = 'author' and w.community = c and w.owner = r.target
      and applied_at(c, w.since) <= to_timestamp(r.until + grace));
  of_events := array(select id from workflow_runs where community = c and seq = any (seqs) and status <> 'cancelled' limit 500);
  of_authors := array(
    select n.id from unnest(removals) r, lateral (
      select id from workflow_runs
      where r.type = 'author' and community = c and status <> 'cancelled' and created <= (r.until + grace) * 1000
        and concat(state, decision) ~ format('("author"|"approved":(true|false),"approver"):"%s"', r.target) offset 0) n
    limit 500);
  of_ended := array(select id from workflow_runs where workflow = any (ended_workflows) and status <> 'cancelled' limit 500);
  of_disowned := array(select id from workflow_runs where workflow = any (disowned) limit 500);
  if cardinality(ended_workflows || disowned) + cardinality(of_events || of_authors) = 0 then
    return false;
  end if;

  perform claim(c, null);
  perform retire_workflow(n) from unnest(ended_workflows || disowned) n;
  perform erase_runs(c, of_disowned, null);
  perform erase_runs(c, array(select unnest(of_ended) except select unnest(of_disowned)), 'the workflow was deleted');
  perform erase_runs(c, array(select unnest(of_events) except select unnest(of_ended)), 'the event that set it off was deleted');
  perform erase_runs(c, array(select unnest(of_authors) except select unnest(of_ended || of_events)),
    'what a key had given it was erased');
  if cardinality(of_events || of_authors || of_ended || of_disowned) > 0 then
    return true;
  end if;
  -- A run that is being started still needs a version to load.
  update workflow_versions set source = '""', definition = '{"trigger":{},"steps":[]}' where workflow = any (ended_workflows);
  update workflows set name = '', trigger = '{}' where number = any (ended_workflows);
  delete from jobs j using workflows w
  where w.number = any (disowned) and j.community = c and j.type = 'schedule' and j.key = w.id
    and not exists (select from workflows where community = c and id = w.id and deleted is null);
  delete from workflows where number = any (disowned);
  return false;
end $$;

-- When the workflow with this `since` was applied: that is the first act after it.
create function applied_at(c integer, since bigint) returns timestamptz language sql stable as $$
  select at from acts where community = c and seq > since order by seq limit 1
$$;

-- Erases a piece of what other tables hold of these removals, and then forgets them. Says whether more is left. A key
-- that vanishes also loses what it did up to `grace` seconds later, since its clock may be behind.
create function finish_removals(c integer, keys text[], untils bigint[], grace integer) returns boolean language plpgsql
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_hashjoin = off set enable_mergejoin = off
as $$
declare
  removals pending_removals[] := array(
    select (select r from pending_removals r where community = c and key = q.key and until = q.until)
    from unnest(keys, untils) q(key, until));
  seqs bigint[] := array(select seq from unnest(removals) where type = 'event' and action <> 'replaced');
  posted record;
begin
  if erase_from_workflows(c, removals, grace) then
    return true;
  end if;

  if exists (select from unnest(removals) where type = 'author')
    or (select true from attachments where community = c and seq = any (seqs) limit 1) then
    perform claim(c, null);
    -- An upload goes with the last event in which its owner has posted it.
    for posted in
      with gone as (
        delete from attachments where ctid = any (array(
          select ctid from attachments where community = c and seq = any (seqs) limit 200)) returning sha256, owner)
      select distinct * from gone
    loop
      perform drop_uploads(c, posted.sha256, posted.owner) where not exists (
        select from attachments a where community = c and sha256 = posted.sha256 and owner = posted.owner
          and (select true from stored s where s.community = c and s.seq = a.seq limit 1));
    end loop;
    if found then
      return true;
    end if;
    with unnamed as (
      delete from marks m using unnest(removals) r
      where r.type = 'author' and m.community = c and m.type = 'name-of' and m.key = r.target
        and (select at from acts a where a.community = c and a.seq = m.seq) <= to_timestamp(r.until + grace)
      returning m.detail)
    delete from marks where community = c and type = 'name' and key = any (array(select detail::json ->> 'name' from unnamed));
  else
    -- After a crash these are merely looked at again.
    set local synchronous_commit = off;
  end if;
  delete from pending_removals where ctid = any (array(
    select (select ctid from pending_removals where community = c and key = r.key and until = r.until and seq = r.seq)
    from unnest(removals) r order by r.key));
  return false;
end $$;

-- The values of the grant, or of the version of a channel, that an act wrote.
create function act_row(a acts) returns json language sql stable as $$
  select coalesce(
    (select json_build_array(g.epoch, g.subject, g.scope, g.role, g.granter, g.justification,
       extract(epoch from g.recorded), extract(epoch from g.since), extract(epoch from g.until), g.admits,
       g.sponsor, g.kinds, g.interest)
     from grants g where g.community = a.community and g.seq = a.seq),
    (select json_build_array(v.number, v.actor, v.justification, extract(epoch from v.recorded), v.state)
     from channels v where v.community = a.community and v.seq = a.seq))
$$;

create function act_fingerprint(a acts) returns text language sql stable as $$
  select encode(sha256(textsend(concat(a.detail, act_row(a)))), 'hex')
$$;

-- An act as the log gives it. A redacted one has the digest that was chained, for as long as it is what its redaction left.
create function act_entry(a acts) returns json language sql stable as $$
  select json_build_object('type', 'act', 'seq', a.seq, 'at', floor(extract(epoch from a.at) * 1000),
    'action', a.action, 'detail', a.detail, 'row', act_row(a), 'digest', (
      select noted ->> 'digest' from (
        select (select detail #> array['acts', a.seq::text] from acts where community = r.community and seq = r.act) as noted
        from redactions r where r.community = a.community and r.seq = a.seq order by r.act desc limit 1) latest
      where noted ->> 'left' = act_fingerprint(a)))
$$;

create or replace function read_log(
  c integer, after bigint, most integer, up_to bigint, kinds integer[],
  with_removals boolean, with_acts boolean, with_erased boolean,
  out through bigint, out events bytea, out others json
) language plpgsql stable
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off
set enable_hashjoin = off set enable_mergejoin = off
as $$
begin
  select least(h.seq, up_to, (
    select seq from (
      (select e.seq from events e where e.community = c and e.seq > after and e.seq <= up_to
       order by 1 limit most)
      union all (select e.seq from archived e where e.community = c and e.seq > after and e.seq <= up_to
       order by 1 limit most)
      union all (select a.seq from acts a where a.community = c and a.seq > after and a.seq <= up_to
       order by 1 limit most)
      union all (select a.event_seq from acts a where a.community = c and a.event_seq > after and a.event_seq <= up_to
       order by 1 limit most)
    ) places order by seq offset most - 1 limit 1))
  into through from heads h where h.community = c;

  select string_agg(entry, '') into events from (
    select int8send(e.rank) || e.card || timestamptz_send(e.accepted_at) || boolsend(e.imported)
      || textsend(e.hex) as entry
    from stored e where e.community = c and e.seq > after and e.seq <= through and (kinds is null or e.kind = any (kinds))
    order by e.seq) wanted;

  select json_agg(entry) into others from (
    select json_build_object('type', 'erased', 'seq', a.event_seq, 'id', encode(a.event_id, 'hex')) as entry
    from acts a where with_erased and a.community = c and a.event_seq > after and a.event_seq <= through
      and (kinds is null or a.event_kind = any (kinds))
    union all
    select json_build_object('type', 'removal', 'seq', a.seq, 'at', floor(extract(epoch from a.at) * 1000),
      'action', a.action, 'id', encode(a.event_id, 'hex'), 'eventSeq', a.event_seq, 'kind', a.event_kind,
      'audience', a.event_audience, 'terms', string_to_array(replace(array_to_string(a.event_terms, ' '), '-', ''), ' '))
    from acts a where with_removals and a.community = c and a.seq > after and a.seq <= through
      and a.event_id is not null and (kinds is null or a.event_kind = any (kinds))
    union all
    select act_entry(a)
    from acts a where with_acts and a.community = c and a.seq > after and a.seq <= through and a.event_id is null
  ) wanted;
end $$;

create function without_texts(state text) returns text language sql immutable as $$
  select regexp_replace(state, ',"(name|about|picture|banner|topic|purpose)":"([^"\\]|\\.)*"', '', 'g')
$$;

create function without_texts(detail jsonb) returns jsonb language sql immutable as $$
  select (detail - 'workflow') #- '{settings,name}' #- '{settings,description}' #- '{settings,icon}' #- '{settings,contact}'
$$;

-- Among the next acts above number `after`, some that hold text: by the key `target` or the relay's about it, up to
-- `before`; or in the channel of that number. `through` is how far it looked, and null at the end of the log.
create function acts_with_text(
  c integer, target text, before timestamptz, after bigint, out through bigint, out entries json
) language plpgsql stable
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off
as $$
declare
  relay text := (select self from communities where id = c);
  of_key boolean := length(target) = 64;
begin
  -- A key that never had a grant has done no act with text.
  if of_key and not exists (select from grants where subject = target and community = c) then
    entries := '[]';
    return;
  end if;
  through := (select seq from acts where community = c and seq > after order by seq offset 20000 limit 1);
  select coalesce(json_agg(entry), '[]'), case when count(*) = 100 then max(seq) else through end into entries, through
  from (
    select seq, act_entry(a) as entry from acts a
    where community = c and seq > after and seq <= coalesce(through, 2 ^ 62)::bigint and case
      when not coalesce(case when of_key then at <= before and (target in (detail ->> 'actor', detail ->> 'owner')
        or (detail ->> 'actor' = relay and detail ->> 'subject' = target)) else detail ->> 'scope' = target end, false)
        then false
      when action = 'granted' then (select justification <> '' from grants g where g.community = c and g.seq = a.seq)
      when action = 'channel_changed' then (
        select justification <> '' or (not of_key and state <> without_texts(state))
        from channels v where v.community = c and v.seq = a.seq)
      when action = 'marked' then (
        select m.detail ~ '"reason":"[^"]' from marks m where m.community = c and m.type = a.detail ->> 'type' and m.seq = a.seq)
      else detail <> without_texts(detail) end
    order by seq limit 100) found;
end $$;

-- Takes the text out of acts and the rows that they wrote, and nothing of who held what. It is the only way for the
-- runtime role to change those. It is itself an act, which records each one's digest and what is left of it.
create function redact(c integer, seqs bigint[], digests text[], cause text) returns void language plpgsql security definer
set search_path = public, pg_temp
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off
as $$
declare
  previous bigint := claim(c, null);
  logged bigint;
begin
  -- A move copies each of these rows once.
  if exists (select from moves where community = c) then
    raise exception 'the community is being moved' using errcode = 'MR015';
  end if;
  update grants set justification = '' where community = c and seq = any (seqs);
  update channels v set justification = '', state = case when cause = 'channel_deleted' and (
      select state like '%"deleted":true%' from channels where community = c and number = v.number order by seq desc limit 1)
    then without_texts(state) else state end
  where community = c and seq = any (seqs);
  update marks m set detail = regexp_replace(m.detail, '"reason":"([^"\\]|\\.)*"', '"reason":""') from acts a
  where a.community = c and a.seq = any (seqs) and m.community = c and m.type = a.detail ->> 'type' and m.seq = a.seq;
  update acts set detail = without_texts(detail) where community = c and seq = any (seqs) and detail <> without_texts(detail);
  logged := record_act(c, 'redacted', jsonb_build_object('cause', cause, 'acts', (
    select jsonb_object_agg(q.seq, jsonb_build_object('digest', q.digest, 'left', (
      select act_fingerprint(a) from acts a where a.community = c and a.seq = q.seq)))
    from unnest(seqs, digests) q(seq, digest))));
  insert into redactions select c, logged, unnest(seqs);
  -- Pods hold some of the text in their views.
  perform raise_epoch(c, previous);
end $$;

revoke execute on function detach_events, redact from public;
grant execute on function detach_events, redact to :runtime;
grant select, insert, update, delete on pending_removals to :runtime;
grant select, insert on redactions to :runtime;

select journal_table('pending_removals'), journal_table('redactions');
