-- Generated from migrations/ by `npm run schema`. The runtime role is shown as "meridian".

CREATE TABLE public.acts (
    community integer NOT NULL,
    seq bigint NOT NULL,
    at timestamp with time zone DEFAULT now() NOT NULL,
    action text NOT NULL,
    event_id bytea,
    event_seq bigint,
    event_kind integer,
    event_audience integer,
    event_terms uuid[],
    detail jsonb
);

CREATE FUNCTION public.act_entry(a public.acts) RETURNS json
    LANGUAGE sql STABLE
    AS $$
  select json_build_object('type', 'act', 'seq', a.seq, 'at', floor(extract(epoch from a.at) * 1000),
    'action', a.action, 'detail', a.detail, 'row', act_row(a), 'digest', (
      select noted ->> 'digest' from (
        select (select detail #> array['acts', a.seq::text] from acts where community = r.community and seq = r.act) as noted
        from redactions r where r.community = a.community and r.seq = a.seq order by r.act desc limit 1) latest
      where noted ->> 'left' = act_fingerprint(a)))
$$;

CREATE FUNCTION public.act_fingerprint(a public.acts) RETURNS text
    LANGUAGE sql STABLE
    AS $$
  select encode(sha256(textsend(concat(a.detail, act_row(a)))), 'hex')
$$;

CREATE FUNCTION public.act_row(a public.acts) RETURNS json
    LANGUAGE plpgsql STABLE
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    AS $$
begin
  return coalesce(
    (select json_build_array(g.epoch, g.subject, g.scope, g.role, g.granter, g.justification,
       extract(epoch from g.recorded), extract(epoch from g.since), extract(epoch from g.until), g.admits,
       g.sponsor, g.kinds, g.interest)
     from grants g where g.community = a.community and g.seq = a.seq),
    (select json_build_array(v.number, v.actor, v.justification, extract(epoch from v.recorded), v.state)
     from channels v where v.community = a.community and v.seq = a.seq));
end $$;

CREATE FUNCTION public.acts_with_text(c integer, target text, before timestamp with time zone, after bigint, OUT through bigint, OUT entries json) RETURNS record
    LANGUAGE plpgsql STABLE
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    AS $$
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

CREATE FUNCTION public.applied_at(c integer, since bigint) RETURNS timestamp with time zone
    LANGUAGE sql STABLE
    AS $$
  select at from acts where community = c and seq > since order by seq limit 1
$$;

CREATE FUNCTION public.attach_uploads(c integer, ids uuid[], hashes text[], owners text[], circles integer[], kinds integer[]) RETURNS void
    LANGUAGE plpgsql
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    AS $$
declare
  posted record;
begin
  for posted in
    select p.*, (select e.seq from events e where e.id = p.id) as seq
    from unnest(ids, hashes, owners, circles, kinds) p(id, hash, owner, audience, kind)
    where (select true from uploads u where u.community = c and u.sha256 = p.hash and u.owner = p.owner)
  loop
    continue when posted.seq is null;
    insert into attachments values (c, posted.hash, posted.owner, posted.audience, posted.kind = 0, posted.seq)
    on conflict do nothing;
    update uploads set audiences = audiences || posted.audience
    where community = c and sha256 = posted.hash and owner = posted.owner and posted.audience <> all (audiences);
  end loop;
end $$;

CREATE FUNCTION public.bar_copies(c integer, decided_in bigint, copy_authors uuid[], copy_ids uuid[], hexes text[], ids uuid[], authors uuid[], addresses uuid[], ranks bigint[], needed boolean[], OUT previous bigint) RETURNS bigint
    LANGUAGE plpgsql
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    AS $$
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

CREATE FUNCTION public.bar_events(c integer, ids uuid[], hexes text[], after bigint, OUT erased integer, OUT spared integer) RETURNS record
    LANGUAGE plpgsql
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    AS $$
declare
  doomed uuid[];
begin
  perform claim(c, null);
  with reached as (
    select o.id, o.hex from unnest(ids, hexes) o(id, hex)
    where after is null or coalesce((select s.imported and s.seq > after from stored s where s.id = o.id limit 1), true)
  ), barred as (
    insert into barred_events select c, decode(hex, 'hex') from reached on conflict do nothing
  )
  select array(select id from reached) into doomed;
  erased := coalesce(cardinality(erase_events(c, doomed, 'deleted')), 0);
  spared := cardinality(ids) - cardinality(doomed);
end $$;

CREATE FUNCTION public.begin_timeline(used bigint) RETURNS bigint
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'public', 'pg_temp'
    AS $$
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

CREATE FUNCTION public.begin_wait(c integer, run uuid, seconds integer, asked text, most integer) RETURNS void
    LANGUAGE plpgsql
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    AS $$
declare
  n bigint;
begin
  update workflow_runs set until = epoch_ms(now()) + seconds * 1000::bigint, approval = asked, decision = null
  where community = c and id = run returning workflow into n;
  perform pg_advisory_xact_lock(hashtextextended('workflow waits', n));
  if (select count(*) from workflow_runs where workflow = n and ended is null and until is not null) > most then
    raise exception 'too many runs are waiting' using errcode = 'MR006';
  end if;
end $$;

CREATE FUNCTION public.card_field(card bytea, at integer, width integer) RETURNS bigint
    LANGUAGE sql IMMUTABLE STRICT
    AS $$ select ('x' || lpad(encode(substring(card from at for width), 'hex'), 16, '0'))::bit(64)::bigint $$;

CREATE FUNCTION public.claim(c integer, decided_in bigint) RETURNS bigint
    LANGUAGE plpgsql
    AS $$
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

CREATE FUNCTION public.claim_free(cs integer[], decided_in bigint[]) RETURNS bigint[]
    LANGUAGE plpgsql
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    AS $$
declare
  first bigint := current_timeline();
  own_leases text := coalesce(current_setting('meridian.lease', true), '');
  moving integer[] := array(select community from moves);
begin
  return array(
    select (
      select h.seq from heads h
      where h.community = o.c and h.epoch = o.epoch and h.ends > clock_timestamp() and h.seq not between 1 and first - 1
        and (h.leased_to is null or strpos(own_leases, h.leased_to) > 0) and o.c <> all (moving)
      for no key update skip locked)
    from unnest(cs, decided_in) o(c, epoch));
end $$;

CREATE FUNCTION public.clear_piece(who text, c integer, most integer) RETURNS boolean
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    AS $_$
declare
  target text;
  deleted integer;
begin
  for target in select name from consumer_tables where consumer = coalesce(who, consumer) order by name loop
    execute format(
      'delete from %1$I where ctid = any (array(select ctid from %1$I where community = $1 limit $2))', target)
    using c, most;
    get diagnostics deleted = row_count;
    if deleted > 0 then
      return true;
    end if;
  end loop;
  return false;
end $_$;

CREATE FUNCTION public.count_usage(c integer, most integer, OUT events bigint, OUT bytes bigint, OUT counting boolean) RETURNS record
    LANGUAGE plpgsql
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    AS $$
#variable_conflict use_column
declare
  head bigint := (
    select seq from heads join communities on id = community where community = c and (erase_at > now()) is not false);
  total usage_totals;
  through bigint;
begin
  select * into total from usage_totals where community = c;
  if head > coalesce(total.seq, 0) then
    -- A crash loses the count and its place together.
    set local synchronous_commit = off;
    insert into usage_totals (community) values (c) on conflict do nothing;
    select * into total from usage_totals where community = c for no key update;
    through := greatest(total.seq, least(head,
      (select seq from stored where community = c and seq > total.seq order by seq offset most limit 1),
      (select seq from acts where community = c and seq > total.seq order by seq offset most / 40 limit 1)));

    with touched as (
      select seq >> 8 as span from stored where community = c and seq > total.seq and seq <= through
      union select event_seq >> 8 from acts
        where community = c and seq > total.seq and seq <= through and event_seq + 0 <= total.seq
    ), fresh as (
      select t.span, n.events, n.bytes, coalesce(was.events, 0) as had_events, coalesce(was.bytes, 0) as had_bytes
      from touched t cross join lateral (
        select count(*) as events, coalesce(sum(coalesce(octet_length(body), card_field(card, 19, 4) - 1)), 0) as bytes
        from stored
        where community = c and seq between t.span << 8 and least((t.span << 8) + 255, through)) n
      left join lateral (select events, bytes from usage_spans where community = c and span = t.span limit 1) was on true
    ), kept as (
      insert into usage_spans select c, span, events, bytes from fresh
      on conflict (community, span) do update set events = excluded.events, bytes = excluded.bytes
    )
    update usage_totals set seq = through,
      events = events + (select coalesce(sum(f.events - f.had_events), 0) from fresh f),
      bytes = bytes + (select coalesce(sum(f.bytes - f.had_bytes), 0) from fresh f)
    where community = c returning * into total;
  end if;
  events := coalesce(total.events, 0);
  bytes := coalesce(total.bytes, 0);
  counting := coalesce(head > total.seq, false);
end $$;

CREATE FUNCTION public.current_timeline() RETURNS bigint
    LANGUAGE plpgsql
    AS $$
declare
  present timeline;
begin
  select * into present from timeline where only_row;
  if present.server = server_identity() or current_setting('transaction_read_only')::boolean then
    return present.first;
  end if;
  return begin_timeline(-1);
end $$;

CREATE FUNCTION public.decide_run(c integer, asked text, answer text) RETURNS void
    LANGUAGE plpgsql
    AS $$
begin
  update workflow_runs set decision = answer
  where community = c and approval = asked and decision is null and until > epoch_ms(clock_timestamp());
  if not found then
    raise exception 'the approval is no longer open' using errcode = 'MR001';
  end if;
end $$;

CREATE FUNCTION public.delete_detached(c integer) RETURNS boolean
    LANGUAGE plpgsql
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    AS $$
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

CREATE FUNCTION public.delete_event_rows(ids uuid[]) RETURNS void
    LANGUAGE plpgsql
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    AS $$
begin
  with gone as (delete from events e where e.id = any (ids) returning e.rank, e.card, e.terms)
  delete from postings where ctid = any (array(
    select (select p.ctid from postings p where p.term = t.term and p.rank = g.rank and p.card = g.card limit 1)
    from gone g, unnest(g.terms) t(term)));
end $$;

CREATE TABLE public.events (
    seq bigint NOT NULL,
    rank bigint NOT NULL,
    accepted_at timestamp with time zone DEFAULT now() NOT NULL,
    community integer NOT NULL,
    kind integer NOT NULL,
    id uuid NOT NULL,
    by_time uuid NOT NULL,
    by_kind uuid NOT NULL,
    by_author uuid NOT NULL,
    expires_at bigint,
    imported boolean NOT NULL,
    card bytea NOT NULL,
    terms uuid[] NOT NULL,
    body text NOT NULL
)
WITH (autovacuum_vacuum_insert_scale_factor='0.02', autovacuum_vacuum_scale_factor='0.05');
ALTER TABLE ONLY public.events ALTER COLUMN seq SET STATISTICS 10;
ALTER TABLE ONLY public.events ALTER COLUMN rank SET STATISTICS 0;
ALTER TABLE ONLY public.events ALTER COLUMN accepted_at SET STATISTICS 0;
ALTER TABLE ONLY public.events ALTER COLUMN community SET STATISTICS 10;
ALTER TABLE ONLY public.events ALTER COLUMN kind SET STATISTICS 10;
ALTER TABLE ONLY public.events ALTER COLUMN id SET STATISTICS 0;
ALTER TABLE ONLY public.events ALTER COLUMN by_time SET STATISTICS 0;
ALTER TABLE ONLY public.events ALTER COLUMN by_kind SET STATISTICS 0;
ALTER TABLE ONLY public.events ALTER COLUMN by_author SET STATISTICS 0;
ALTER TABLE ONLY public.events ALTER COLUMN expires_at SET STATISTICS 10;
ALTER TABLE ONLY public.events ALTER COLUMN imported SET STATISTICS 0;
ALTER TABLE ONLY public.events ALTER COLUMN card SET STATISTICS 0;
ALTER TABLE ONLY public.events ALTER COLUMN terms SET STATISTICS 0;
ALTER TABLE ONLY public.events ALTER COLUMN body SET STATISTICS 0;

CREATE FUNCTION public.deletion_cost(e public.events) RETURNS integer
    LANGUAGE sql STABLE
    AS $$
  select greatest(0, pg_column_size(e.terms) / 16 + pg_column_size(e.body) / 1000 - 5)
$$;

CREATE FUNCTION public.detach_events(c integer, ids uuid[]) RETURNS void
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'public', 'pg_temp'
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    AS $$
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

CREATE FUNCTION public.drop_uploads(c integer, hash text, who text, before timestamp with time zone DEFAULT 'infinity'::timestamp with time zone) RETURNS integer
    LANGUAGE plpgsql
    SET plan_cache_mode TO 'force_custom_plan'
    AS $$
declare
  dropped integer;
begin
  perform claim(c, null);
  with gone as (
    delete from uploads
    where community = c and (hash is null or sha256 = hash) and (who is null or owner = who) and uploaded < before
    returning owner, object, charge
  ), unowned as (
    insert into unowned_objects (community, object, due) select c, object, now() from gone
  ), refunded as (
    update upload_totals t set bytes = t.bytes - freed.bytes
    from (select coalesce(owner, '') as owner, sum(charge) as bytes from gone group by rollup (owner)) freed
    where t.community = c and t.owner = freed.owner and freed.bytes is not null
  )
  select count(*) into dropped from gone;
  delete from upload_totals where community = c and owner = who and bytes = 0;
  return dropped;
end $$;

CREATE FUNCTION public.end_read_lease() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
begin
  perform pg_advisory_xact_lock(23, old.community);
  perform pg_sleep(0.02);
  new.leased_to := null;
  return new;
end $$;

CREATE FUNCTION public.end_restored_shares() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
declare
  removals jsonb;
begin
  with ended as (
    update links set state = 'ended' where community = new.id and state = 'restored' returning peer_key, channel, error)
  select jsonb_agg(jsonb_build_object('subject', peer_key, 'scope', channel, 'role', 'removed', 'justification', error))
  into removals from ended where peer_key is not null;
  if removals is not null then
    -- The backup's epoch may have run out since.
    perform raise_epoch(new.id, claim(new.id, null));
    perform put_change(new.id, (select epoch from heads where community = new.id), 'operator', null,
      jsonb_build_object('grants', removals), false);
  end if;
  return null;
end $$;

CREATE FUNCTION public.enter_shard(c integer, move uuid, standing jsonb, detail jsonb) RETURNS void
    LANGUAGE plpgsql
    AS $$
begin
  delete from moves where community = c and token = move and phase = 'arriving';
  if not found then
    return;
  end if;
  delete from arrivals where community = c;
  delete from placements where community = c;
  update communities set (state, mode, settings, sealed_key, created_at, erase_at) = (
    select state, mode, settings, sealed_key, created_at, erase_at
    from jsonb_populate_record(null::communities, standing -> 'community'))
  where id = c;
  insert into heads select * from jsonb_populate_record(null::heads, standing -> 'head');
  insert into hosts select * from jsonb_populate_recordset(null::hosts, standing -> 'hosts');
  perform record_act(c, 'community_moved', detail);
end $$;

CREATE FUNCTION public.epoch_ms(moment timestamp with time zone) RETURNS bigint
    LANGUAGE sql STABLE
    AS $$
  select floor(extract(epoch from moment) * 1000)::bigint
$$;

CREATE FUNCTION public.erase_events(c integer, ids uuid[], act text) RETURNS bigint[]
    LANGUAGE sql
    AS $$ select erase_events(c, ids, act, null) $$;

CREATE FUNCTION public.erase_events(c integer, ids uuid[], act text, waiting uuid) RETURNS bigint[]
    LANGUAGE plpgsql
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    AS $$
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

CREATE TABLE public.pending_removals (
    community integer NOT NULL,
    key text NOT NULL COLLATE pg_catalog."C",
    type text NOT NULL,
    target text NOT NULL,
    author text,
    seq bigint DEFAULT 0 NOT NULL,
    until bigint DEFAULT 0 NOT NULL,
    action text NOT NULL,
    requester uuid,
    due timestamp with time zone DEFAULT now() NOT NULL
)
WITH (autovacuum_vacuum_scale_factor='0', autovacuum_vacuum_threshold='5000');

CREATE FUNCTION public.erase_from_trust_lists(c integer, removals public.pending_removals[], grace integer) RETURNS boolean
    LANGUAGE plpgsql
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    AS $$
begin
  delete from trust_lists where community = c
    and seq = any (array(select seq from unnest(removals) where type = 'event' and action <> 'replaced'));
  return false;
end $$;

CREATE FUNCTION public.erase_from_uploads(c integer, removals public.pending_removals[], grace integer) RETURNS boolean
    LANGUAGE plpgsql
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    AS $$
declare
  seqs bigint[] := array(select seq from unnest(removals) where type = 'event' and action <> 'replaced');
  posted record;
begin
  if (select true from attachments where community = c and seq = any (seqs) limit 1) is null then
    return false;
  end if;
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
  return found;
end $$;

CREATE FUNCTION public.erase_from_workflows(c integer, removals public.pending_removals[], grace integer) RETURNS boolean
    LANGUAGE plpgsql
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    AS $$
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

CREATE FUNCTION public.erase_piece(c integer, most integer) RETURNS boolean
    LANGUAGE plpgsql
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    AS $$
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

CREATE FUNCTION public.erase_read_marks(c integer, removals public.pending_removals[], grace integer) RETURNS boolean
    LANGUAGE plpgsql
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    AS $$
declare
  keys text[] := array(select target from unnest(removals) where type = 'author');
begin
  if cardinality(keys) > 0 then
    delete from read_marks where community = c and pubkey = any (keys);
  end if;
  return false;
end $$;

CREATE FUNCTION public.erase_runs(c integer, runs uuid[], cause text) RETURNS void
    LANGUAGE plpgsql
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    AS $$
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

CREATE FUNCTION public.erase_shared_authors(c integer, removals public.pending_removals[], grace integer) RETURNS boolean
    LANGUAGE plpgsql
    AS $$
declare
  keys text[] := array(select target from unnest(removals) where type = 'author');
  scopes integer[] := array(select target::integer from unnest(removals) where type = 'channel');
begin
  if cardinality(keys) + cardinality(scopes) > 0 then
    delete from shared_authors where community = c and (pubkey = any (keys) or channel = any (scopes));
  end if;
  return false;
end $$;

CREATE FUNCTION public.erase_shared_feeds(c integer, removals public.pending_removals[], grace integer) RETURNS boolean
    LANGUAGE plpgsql
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    AS $$
declare
  keys text[] := array(select target from unnest(removals) where type = 'author');
begin
  if cardinality(keys) > 0 then
    delete from shared_feeds where community = c and app = any (keys);
    delete from shared_feed_items where community = c and app = any (keys);
  end if;
  return false;
end $$;

CREATE FUNCTION public.find_segments(cs integer[], ends integer[], wanted bigint[], tops bigint[], bottoms bigint[]) RETURNS SETOF json
    LANGUAGE plpgsql STABLE
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    AS $$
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

CREATE FUNCTION public.finish_job(job bigint) RETURNS void
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    AS $$
begin
  delete from jobs where id = job and again is null;
  if not found then
    update jobs set held = false, due = again, again = null, attempt = 0, outbox = null where id = job;
  end if;
end $$;

CREATE FUNCTION public.finish_removals(c integer, keys text[], untils bigint[], grace integer, erasers text[]) RETURNS boolean
    LANGUAGE plpgsql
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    AS $_$
declare
  removals pending_removals[];
  places tid[];
  eraser text;
  more boolean;
begin
  select coalesce(array_agg(removal), '{}'), array_agg(place) into removals, places
  from unnest(keys, untils) q(key, until), lateral (
    select r as removal, ctid as place from pending_removals r
    where community = c and key = q.key and until = q.until limit 1) pending;
  foreach eraser in array erasers loop
    execute format('select %I($1, $2, $3)', eraser) into more using c, removals, grace;
    if more then
      return true;
    end if;
  end loop;

  if exists (select from unnest(removals) where type = 'author') then
    perform claim(c, null);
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
  delete from pending_removals where ctid = any (places);
  return false;
end $_$;

CREATE FUNCTION public.forget_workflow_past(most integer) RETURNS boolean
    LANGUAGE plpgsql
    AS $$
declare
  hour_ago bigint := epoch_ms(now() - interval '1 hour');
  forgotten integer;
begin
  delete from workflow_runs where ctid = any (array(
    select ctid from workflow_runs where ended < epoch_ms(now() - interval '7 days')
      and community not in (select community from absent) order by ended limit most));
  get diagnostics forgotten = row_count;
  delete from workflow_versions where ctid = any (array(
    select ctid from workflow_versions v where replaced < hour_ago and not exists (
      select from workflow_runs r where r.workflow = v.workflow and r.version = v.version and r.ended is null)
      and workflow not in (select number from workflows join absent using (community)) limit most));
  delete from workflows where number = any (array(
    select number from workflows w where deleted < hour_ago and community not in (select community from absent)
      and not exists (select from workflow_runs r where r.workflow = w.number) limit most));
  return forgotten = most;
end $$;

CREATE FUNCTION public.free_seat(c integer, room integer, seat bigint, last boolean) RETURNS void
    LANGUAGE plpgsql
    AS $$
begin
  delete from seats where id = seat;
  if not found or last = exists (select from seats where community = c and scope = room) then
    raise exception 'the roster has changed' using errcode = 'MR001';
  end if;
end $$;

CREATE FUNCTION public.hold_job(job bigint, given integer) RETURNS void
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    AS $$
begin
  perform from jobs where id = job and fence = given and held for update;
  if not found then
    raise exception 'the lease on the job was lost' using errcode = 'MR005';
  end if;
end $$;

CREATE FUNCTION public.index_entry(e public.events) RETURNS bytea
    LANGUAGE sql STABLE
    AS $$
  select int8send(e.rank) || e.card || array_send(array[e.id, e.by_time, e.by_kind, e.by_author] || e.terms)
$$;

CREATE FUNCTION public.index_weight(e public.events) RETURNS integer
    LANGUAGE sql STABLE
    AS $$
  select 1 + pg_column_size(e.terms) / 128
$$;

CREATE FUNCTION public.join_deployment(given uuid, shard integer) RETURNS void
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'public', 'pg_temp'
    AS $$
begin
  if exists (select from communities) or exists (select from shards) or exists (select from moves)
    or exists (select from shard_identity where number > 0 and deployment <> given) then
    raise exception 'the database is in use' using errcode = '55006';
  end if;
  update shard_identity set deployment = given, number = shard;
  perform setval(pg_get_serial_sequence(name, attname), shard::bigint << case attlen when 4 then 24 else 44 end)
  from journalled_tables join pg_attribute on attrelid = relation where attidentity <> '';
end $$;

CREATE FUNCTION public.journal_change() RETURNS trigger
    LANGUAGE plpgsql
    SET "DateStyle" TO 'ISO'
    AS $$
declare
  changed record := coalesce(new, old);
  c integer;
  stage text;
begin
  if tg_argv[0] = 'workflow' then
    c := (select community from workflows where number = changed.workflow);
  else
    c := changed.community;
  end if;
  if not exists (select from moves where community = c) then
    return null;
  end if;
  if pg_try_advisory_xact_lock_shared(15, c) then
    stage := coalesce((select phase from moves where community = c), 'here');
  end if;
  if stage = 'leaving' then
    -- The new shard must not be given a change that a crash of this one could lose.
    set local synchronous_commit = on;
    if tg_argv[0] = 'seq' then
      insert into move_journal (community, name, before) values (c, tg_table_name, old.seq);
    elsif old::text is distinct from new::text then
      insert into move_journal (community, name, before, after) values (c, tg_table_name, old::text, new::text);
    end if;
  elsif stage is distinct from 'here' and (
    stage in ('left', 'abandoned') and tg_op = 'DELETE' and not exists (select from arrivals where community = c)
  ) is not true then
    raise exception 'the community is being moved' using errcode = 'MR015';
  end if;
  return null;
end $$;

CREATE FUNCTION public.journal_table(name text, owner text DEFAULT 'community'::text) RETURNS void
    LANGUAGE plpgsql
    AS $$
begin
  execute format(
    'create trigger journalled after insert or update or delete on %I for each row when (watches_moves())
    execute function journal_change(%L)', name, owner);
end $$;

CREATE FUNCTION public.lapse_events(c integer, seqs bigint[]) RETURNS bigint[]
    LANGUAGE plpgsql
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    AS $$
begin
  perform claim(c, null);
  return erase_events(c, piece_of(array(
    select e.id from unnest(seqs) q(seq), lateral (select id from stored where community = c and seq = q.seq limit 1) e)),
    'expired');
end $$;

CREATE FUNCTION public.leave_shard(c integer, pause xid8) RETURNS void
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'public', 'pg_temp'
    AS $$
begin
  if pause <> pg_current_xact_id() or not exists (select from moves where community = c and phase = 'leaving') then
    raise exception 'the pause has ended' using errcode = '25P03';
  end if;
  update moves set phase = 'switched', standing = (
    select jsonb_build_object('community', to_jsonb(x), 'head', to_jsonb(h),
      'hosts', (select jsonb_agg(hosts) from hosts where community = c))
    from communities x, heads h where x.id = c and h.community = c)
  where community = c;
  delete from heads where community = c;
  delete from hosts where community = c;
  update communities set state = 'deleted', erase_at = 'epoch' where id = c;
  insert into arrivals values (c, 'infinity');
end $$;

CREATE FUNCTION public.load_run(c integer, run uuid) RETURNS TABLE(id uuid, version integer, status text, state json, created bigint, ended bigint, until bigint, approval text, decision json, workflow bigint, "workflowId" text, owner text, scope integer, live boolean, definition json, event json, now bigint)
    LANGUAGE plpgsql
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    AS $$
begin
  perform from workflow_runs r where r.community = c and r.id = run and r.approval is not null for share;
  return query
  select r.id, r.version, r.status, r.state::json, r.created, r.ended, r.until, r.approval, r.decision::json,
    w.number, w.id, w.owner, w.scope, exists (select from live_workflows l where l.number = w.number),
    (select v.definition::json from workflow_versions v where v.workflow = w.number and v.version = r.version),
    (select e.body::json from events e where e.community = c and e.seq = r.seq), epoch_ms(now())
  from workflow_runs r join workflows w on w.number = r.workflow where r.community = c and r.id = run;
end $$;

CREATE FUNCTION public.locate_archived(c integer, seqs bigint[]) RETURNS json
    LANGUAGE plpgsql STABLE
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    AS $$
begin
  return (select json_agg((select segment from archived where community = c and seq = q.seq)) from unnest(seqs) q(seq));
end $$;

CREATE FUNCTION public.mirror_host() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
begin
  if tg_op = 'DELETE' then
    delete from routes where host = old.host and community = old.community
      and not exists (select from placements where community = old.community)
      and not exists (select from moves, shard_identity where community = old.community and phase = 'switched' and number = 0);
    return null;
  end if;
  insert into routes as r values (new.host, new.community)
  on conflict (host) do update set community = r.community where r.community = excluded.community;
  if not found then
    raise unique_violation using message = format('%s already belongs to a community.', new.host), table = 'routes';
  end if;
  return null;
end $$;

CREATE FUNCTION public.move_cursor(who text, held bigint, c integer, after bigint, through bigint, to_clear boolean) RETURNS void
    LANGUAGE plpgsql
    AS $$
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

CREATE FUNCTION public.move_events(c integer, n integer, holder text, seqs bigint[], keepers uuid[], last boolean) RETURNS void
    LANGUAGE plpgsql
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    AS $$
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

CREATE FUNCTION public.note_purged_community() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
begin
  insert into purged_communities (id, self) values (old.id, old.self);
  return null;
end $$;

CREATE FUNCTION public.oldest_events(time_keys uuid[], after bigint, before bigint, most integer) RETURNS bytea
    LANGUAGE plpgsql STABLE
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    AS $$
begin
  return (
    select coalesce(string_agg(int8send(rank) || card, ''), '') from (
      select x.* from unnest(time_keys) k(key), lateral (
        select rank, card from events where by_time = k.key and rank > after and rank < before
        order by rank fetch first (most) rows with ties) x
      order by rank fetch first (most) rows with ties) oldest);
end $$;

CREATE FUNCTION public.piece_of(ids uuid[]) RETURNS uuid[]
    LANGUAGE plpgsql STABLE
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    AS $$
begin
  return array(
    select id from (
      select o.id, sum((select pg_column_size(e.terms) from events e where e.id = o.id and get_byte(e.card, 10) > 127))
        over (rows between unbounded preceding and 1 preceding) as bytes
      from unnest(ids) o(id)) running
    where coalesce(bytes, 0) < 320000);
end $$;

CREATE FUNCTION public.purge_community(c integer, most integer) RETURNS boolean
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'public', 'pg_temp'
    AS $$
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

CREATE FUNCTION public.put_change(c integer, decided_in bigint, actor text, command bytea, what jsonb, quiet boolean) RETURNS TABLE(previous bigint, head bigint)
    LANGUAGE plpgsql
    AS $$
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
  select c, record_act(c, 'channel_changed', jsonb_build_object('actor', actor, 'scope', v.number) || coalesce(v.about, '{}')),
    v.number, actor, v.justification, moment, v.state
  from jsonb_to_recordset(what -> 'channels') v(number integer, justification text, state text, about jsonb);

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
    from jsonb_to_recordset(what -> 'marks') k(type text, key text, detail text, watched boolean, about jsonb)
    where k.detail is not null or k.watched
      or (select true from marks m where m.community = c and m.type = k.type and m.key = k.key)
  ), logged as (
    insert into acts (community, seq, action, detail)
    select c, k.seq, case when k.detail is null then 'unmarked' else 'marked' end,
      jsonb_build_object('actor', actor, 'type', k.type) || coalesce(k.about, '{}')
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
    perform record_act(c, 'community_changed', jsonb_build_object('actor', actor, 'settings', what -> 'settings')
      || coalesce(what -> 'about', '{}'));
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

CREATE FUNCTION public.put_events(c integer, decided_in bigint, time_keys uuid[], ids uuid[], kind_keys uuid[], authors uuid[], kinds integer[], ranks bigint[], cards bytea, term_ends integer[], terms uuid[], term_owners integer[], lines text, addresses uuid[], keepers uuid[], expiries bigint[], is_import boolean, OUT previous bigint, OUT head bigint, OUT outcomes bigint[], OUT erased bigint[]) RETURNS record
    LANGUAGE plpgsql
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    AS $$
declare
  bodies text[] := string_to_array(lines, e'\n');
  width integer := length(cards) / cardinality(ids);
  losers uuid[];
  barred uuid[];
begin
  previous := claim(c, decided_in);

  if (select true from barred_events where community = c order by event_id limit 1) then
    barred := array(
      select o.id from unnest(ids, bodies) o(id, body)
      where (select true from barred_events where community = c and event_id = decode(substr(o.body, 8, 64), 'hex')));
  end if;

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
      when o.id = any (barred) then -1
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

CREATE FUNCTION public.put_events_of(cs integer[], decided_in bigint[], shared boolean, owners integer[], keys uuid[], time_keys integer[], kind_keys integer[], author_keys integer[], ids uuid[], kinds integer[], ranks bigint[], cards bytea, term_lists text, lines text, addresses uuid[], keepers uuid[], expiries bigint[], is_import boolean, OUT previous bigint[], OUT watermarks bigint[], OUT outcomes bigint[], OUT erased bigint[], OUT erased_from integer[]) RETURNS record
    LANGUAGE plpgsql
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    AS $$
declare
  bodies text[] := string_to_array(lines, e'\n');
  width integer := length(cards) / cardinality(ids);
  horizons bigint[];
  barring boolean[];
  deleting boolean[];
  losers record;
  gone bigint[];
begin
  if shared then
    previous := claim_free(cs, decided_in);
  else
    previous := array[claim(cs[1], decided_in[1])];
  end if;

  select array_agg((select horizon from archives where community = c)),
    array_agg((select true from barred_events where community = c order by event_id limit 1))
  into horizons, barring from unnest(cs) c;

  deleting := array(select (select true from tombstones t where t.author = key limit 1) is not null from unnest(keys) key);

  if addresses is not null then
    for losers in
      with won as (
        insert into versions as v (rank, community, address, id, event_id)
        select o.rank, cs[o.owner], o.address, o.id, substr(bodies[n], 8, 64)
        from unnest(ranks, owners, addresses, ids) with ordinality o(rank, owner, address, id, n)
        where o.address is not null and previous[o.owner] is not null
        on conflict (address) do update set rank = excluded.rank, id = excluded.id, event_id = excluded.event_id
        where (excluded.rank, v.event_id) > (v.rank, excluded.event_id)
        returning v.community, v.address
      )
      -- The subquery still sees the rows as they were before the upsert.
      select community, array_remove(array_agg((select v.id from versions v where v.address = won.address)), null) as ids
      from won group by community
    loop
      continue when losers.ids = '{}';
      gone := coalesce(erase_events(losers.community, losers.ids, 'replaced'), '{}');
      erased := erased || gone;
      erased_from := erased_from || array_fill(array_position(cs, losers.community), array[cardinality(gone)]);
    end loop;
  end if;

  -- NIP-09: a deletion cannot be deleted. NIP-62: a request to vanish cannot be, and erases deletions too.
  outcomes := array(
    select case
      when previous[o.owner] is null then 0
      when (select true from events e where e.id = o.id) then 0
      when o.rank <= horizons[o.owner] and (select true from archived a where a.id = o.id) then 0
      when barring[o.owner] and (
        select true from barred_events
        where community = cs[o.owner] and event_id = decode(substr(bodies[o.n], 8, 64), 'hex')) then -1
      when o.kind <> 62 and deleting[o.author] and (
        select true from tombstones t
        where t.author = keys[o.author] and t.until >= o.rank
          and t.target = any (array[keys[o.author], o.address, case when o.kind <> 5 then o.id end]) limit 1) then -1
      when o.keeper is not null and (
        select true from tombstones t
        where t.author = o.keeper and t.until >= o.rank and t.target = any (array[o.keeper, o.id]) limit 1) then -1
      when o.address is not null and (select v.id from versions v where v.address = o.address) <> o.id then -2
      else nextval('ingest_seq') end
    from (select generate_series(1, cardinality(ids)) n, unnest(owners) as owner, unnest(ids) id, unnest(author_keys) author,
                 unnest(kinds) kind, unnest(ranks) rank, unnest(addresses) address, unnest(keepers) keeper) o);

  -- Each event's terms are an array of their own, since a slice of one long array would copy all of it.
  with put as (
    insert into events as e
      (seq, rank, community, kind, id, by_time, by_kind, by_author, expires_at, imported, card, terms, body)
    select outcomes[n], ranks[n], cs[owners[n]], kinds[n], ids[n], keys[time_keys[n]], keys[kind_keys[n]],
      keys[author_keys[n]], expiries[n], is_import,
      int8send(outcomes[n]) || substring(cards from (n - 1) * width + 1 for width),
      o.own_terms::uuid[], bodies[n]
    from (select generate_series(1, cardinality(ids)) n, unnest(string_to_array(term_lists, ' ')) own_terms) o
    where outcomes[n] > 0
    returning e.rank, e.terms, e.card
  )
  insert into postings (rank, term, card) select put.rank, unnest(put.terms), put.card from put;

  with moved as (
    update heads h set seq = greatest(h.seq, o.last)
    from (select owner, max(outcome) as last from unnest(owners, outcomes) u(owner, outcome) group by owner) o
    where h.community = cs[o.owner] and previous[o.owner] is not null
    returning o.owner, h.seq
  )
  select array_agg(seq order by owner) into watermarks from moved;
end $$;

CREATE FUNCTION public.put_push_lease(given json, sealed bytea, terms json, most integer) RETURNS void
    LANGUAGE plpgsql
    AS $$
declare
  new push_leases := json_populate_record(null::push_leases, given);
begin
  select seq into new.seq from (select seq, body from events where community = new.community order by seq desc limit 1) e
  where substr(body, 8, 64) = new.event;
  if not found then
    return;
  end if;
  delete from push_leases
  where community = new.community and holder = new.holder and name = new.name and generation < new.generation;
  insert into push_leases (community, holder, name, generation, event, seq, expires, sealed)
  values (new.community, new.holder, new.name, new.generation, new.event, new.seq, new.expires, sealed)
  on conflict do nothing returning id into new.id;
  if not found or (select count(*) from live_push_leases where community = new.community and holder = new.holder) > most then
    raise exception 'the key''s leases have changed' using errcode = 'MR001';
  end if;
  insert into push_terms select new.community, term, new.id, kinds from json_to_recordset(terms) t(term text, kinds integer[]);
  delete from push_leases where id = any (array(
    select id from push_leases l where community = new.community and holder = new.holder
      and not exists (select from live_push_leases v where v.id = l.id)
    order by seq desc offset most));
end $$;

CREATE FUNCTION public.put_segment(c integer, former text, given json, index_keys bigint[], held bigint[]) RETURNS void
    LANGUAGE plpgsql
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    AS $$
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

CREATE FUNCTION public.put_tombstones(c integer, decided_in bigint, authors uuid[], targets uuid[], untils bigint[], OUT previous bigint, OUT head bigint, OUT erased bigint[]) RETURNS record
    LANGUAGE plpgsql
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    AS $$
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

CREATE FUNCTION public.put_upload(c integer, decided_in bigint, given jsonb, key_quota bigint, quota bigint) RETURNS text
    LANGUAGE plpgsql
    AS $$
declare
  u uploads := jsonb_populate_record(null::uploads, given);
  obstacle text;
begin
  perform claim(c, decided_in);
  obstacle := upload_obstacle(c, u.sha256, u.owner, u.charge, key_quota, quota);
  if obstacle is not null then
    return obstacle;
  end if;
  delete from unowned_objects where community = c and object = u.object and not taken;
  if not found then
    raise exception 'the object was collected before its upload was recorded';
  end if;
  insert into uploads (community, sha256, owner, object, size, charge, type, extension, dim, thumb_size, secret, open)
  values (c, u.sha256, u.owner, u.object, u.size, u.charge, u.type, u.extension, u.dim, u.thumb_size, u.secret, u.open);
  insert into upload_totals as t values (c, u.owner, u.charge), (c, '', u.charge)
  on conflict (community, owner) do update set bytes = t.bytes + excluded.bytes;
  return null;
end $$;

CREATE FUNCTION public.put_workflow(actor text, given json, source text, definition text) RETURNS bigint
    LANGUAGE plpgsql
    AS $$
declare
  new workflows := json_populate_record(null::workflows, given);
  old workflows;
  head bigint := (select seq from heads where community = new.community);
begin
  if new.event is not null then
    select seq into new.event_seq from events
    where community = new.community and seq = head and substr(body, 8, 64) = new.event;
    if not found then
      return head;
    end if;
  end if;
  select * into old from workflows where community = new.community and id = new.id and deleted is null for no key update;

  if new.version = 1 and not exists (select from live_workflows where number = old.number) then
    perform retire_workflow(old.number);
    insert into workflows (community, id, name, owner, scope, channel, version, enabled, trigger, since, event,
      event_seq, hook, tick)
    values (new.community, new.id, new.name, new.owner, new.scope, new.channel, 1, new.enabled, new.trigger, head,
      new.event, new.event_seq, new.hook, new.tick)
    returning number into new.number;
  elsif old.version = new.version - 1 and old.owner = new.owner then
    new.number := old.number;
    update workflows set name = new.name, version = new.version, enabled = new.enabled, trigger = new.trigger,
      since = case when old.enabled and old.trigger = new.trigger then old.since else head end,
      event = new.event, event_seq = new.event_seq, hook = coalesce(old.hook, new.hook), tick = new.tick
    where number = old.number;
    update workflow_versions set replaced = epoch_ms(now()) where workflow = old.number and version = old.version;
  else
    raise exception 'the workflow has changed' using errcode = 'MR001';
  end if;
  insert into workflow_versions values (new.number, new.version, source, definition);
  return record_act(new.community, 'workflow_applied',
    jsonb_build_object('actor', actor, 'workflow', new.id, 'owner', new.owner, 'scope', new.scope, 'version', new.version));
end $$;

CREATE FUNCTION public.raise_epoch(c integer, after bigint DEFAULT NULL::bigint) RETURNS bigint
    LANGUAGE plpgsql
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    AS $$
declare
  moment timestamptz := date_trunc('milliseconds', clock_timestamp());
  before heads;
  own_key text := (select self from communities where id = c);
  -- Each key costs up to two signatures, so a larger change, or a longer backlog, is not announced key by key.
  most_at_once constant integer := 200;
  most_waiting constant integer := 1000;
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
    select scope, subject from changed
    union select g.scope, people.subject from people, lateral (
      select scope, granter, bool_or(admits) over () as guest
      from grants where subject = people.subject and community + 0 = c) g
      -- The community grants places in huddles, and each depends on the huddle's parent.
      where g.guest or g.granter = own_key or exists (select from changed where scope = 0)
    union select number, null from channels where community = c and seq > after
  )
  insert into publications as p (community, scope, wanted, shown_at, moved)
  select c, scope, before.epoch + 1, before.began,
    case when count(subject) between 1 and most_at_once
      then jsonb_object_agg(subject, before.epoch + 1) filter (where subject is not null) else '{}' end
  from outdated group by scope
  on conflict (community, scope) do update
  set wanted = excluded.wanted, shown_at = coalesce(p.shown_at, excluded.shown_at),
    moved = case when (select count(*) from jsonb_object_keys(p.moved)) < most_waiting
      then p.moved || excluded.moved else excluded.moved end;
  return before.epoch + 1;
end $$;

CREATE FUNCTION public.raise_ingest_seq(seq bigint) RETURNS void
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'public', 'pg_temp'
    SET lock_timeout TO '100ms'
    AS $$
begin
  if seq <= (select last_value from ingest_seq where is_called) then
    return;
  elsif seq > 2 ^ 50 then
    raise exception 'no deployment has numbers as high as %', seq using errcode = '22003';
  end if;
  -- Every community's commits queue behind a wait for the sequence, so it waits briefly and often.
  loop
    begin
      -- This changes nothing, and is the only way to keep nextval waiting between the read and setval.
      alter sequence ingest_seq cache 1;
      perform setval('ingest_seq', greatest(seq, last_value)) from ingest_seq;
      return;
    exception when lock_not_available then
      perform pg_sleep(0.1);
    end;
  end loop;
end $$;

CREATE FUNCTION public.ranges(keys uuid[], tops bigint[], bottoms bigint[], takes integer[]) RETURNS TABLE(n integer, key uuid, top bigint, bottom bigint, take integer)
    LANGUAGE sql IMMUTABLE
    AS $$
  select generate_series(0, cardinality(keys) - 1), unnest(keys), unnest(tops), unnest(bottoms), unnest(takes)
$$;

CREATE FUNCTION public.read_bodies(cs integer[], seqs bigint[]) RETURNS bytea
    LANGUAGE plpgsql STABLE
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    AS $$
begin
  return textsend(array_to_string(array(
    select (select body from events where community = q.c and seq = q.seq)
    from (select unnest(cs) c, unnest(seqs) seq) q), ']', '') || ']');
end $$;

CREATE FUNCTION public.read_cards(c integer, seqs bigint[]) RETURNS bytea
    LANGUAGE plpgsql STABLE
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    AS $$
begin
  return (
    select coalesce(string_agg((select int8send(rank) || card from stored where community = c and seq = q.seq limit 1), ''), '')
    from (select unnest(seqs) seq) q);
end $$;

CREATE FUNCTION public.read_changes(c integer, after bigint, floor bigint, most integer, OUT head bigint, OUT epoch bigint, OUT through bigint, OUT entries bytea, OUT bodies bytea, OUT removed bigint[], OUT archived bigint) RETURNS record
    LANGUAGE plpgsql STABLE
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    AS $$
begin
  select h.seq, h.epoch into head, epoch from heads h where community = c;
  through := least(head,
    (select seq from acts where community = c and seq > after order by seq offset most / 1024 limit 1),
    (select a.seq from archived a where community = c and a.seq > after order by a.seq offset most / 64 limit 1),
    (select seq from (
      select seq, sum(case when rank > floor then octet_length(body) else 64 end)
        over (order by seq rows unbounded preceding) as bytes
      from events where community = c and seq > after) running where bytes >= most limit 1));
  select coalesce(string_agg(int8send(rank) || card, ''), ''), textsend(coalesce(string_agg(body || ']', ''), ''))
  into entries, bodies from events where community = c and seq > after and seq <= through and rank > floor;
  removed := array(
    select event_seq from acts where community = c and seq > after and seq <= through and event_seq is not null);
  select coalesce(max(rank), -1) into archived from archived a where community = c and a.seq > after and a.seq <= through;
end $$;

CREATE FUNCTION public.read_heads(cs integer[]) RETURNS TABLE(community integer, seq bigint, epoch bigint)
    LANGUAGE plpgsql
    AS $$
declare
  due integer;
begin
  for due in select h.community from heads h where h.community = any (cs) and h.ends <= now() order by 1 loop
    perform claim(due, null);
    perform raise_epoch(due) from heads h where h.community = due and h.ends <= clock_timestamp();
  end loop;
  return query select h.community, h.seq, h.epoch from heads h where h.community = any (cs);
end $$;

CREATE FUNCTION public.read_heads(cs integer[], leased integer[]) RETURNS TABLE(community integer, seq bigint, epoch bigint, leased_to text)
    LANGUAGE plpgsql
    AS $$
declare
  quiet integer[];
begin
  if exists (select from heads h where h.community = any (cs) and h.ends <= now()) then
    perform read_heads(cs);
  end if;
  quiet := array(select c from unnest(leased) c where pg_try_advisory_xact_lock_shared(23, c));
  return query
    select h.community, h.seq, h.epoch,
      case when h.community = any (quiet) and h.ends > clock_timestamp() + interval '20 milliseconds' then h.leased_to end
    from heads h where h.community = any (cs);
end $$;

CREATE FUNCTION public.read_ids(c integer, firsts bigint[], lasts bigint[], OUT seqs bytea, OUT ids text) RETURNS record
    LANGUAGE plpgsql STABLE
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    AS $$
begin
  select coalesce(string_agg(int8send(e.seq), ''), ''), coalesce(string_agg(e.hex, ''), '')
  into seqs, ids
  from (select unnest(firsts) low, unnest(lasts) high) q, lateral (
    select seq, substr(case when octet_length(body) < 2048 then body::varchar(71)::text else body end, 8, 64) as hex
    from events where community = c and seq between q.low and q.high
    union all select seq, encode(event_id, 'hex') from archived where community = c and seq between q.low and q.high
    offset 0) e;
end $$;

CREATE FUNCTION public.read_index(c integer, after bigint, floor bigint, most integer, time_keys uuid[], OUT head bigint, OUT server text, OUT through bigint, OUT lowest bigint, OUT entries bytea, OUT removed bigint[], OUT horizon json) RETURNS record
    LANGUAGE plpgsql STABLE
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    AS $$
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

CREATE FUNCTION public.read_log(c integer, after bigint, most integer, up_to bigint, kinds integer[], with_removals boolean, with_acts boolean, with_erased boolean, OUT through bigint, OUT events bytea, OUT others json) RETURNS record
    LANGUAGE plpgsql STABLE
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    AS $$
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
    select case when a.event_id is null then act_entry(a) else json_build_object(
      'type', 'removal', 'seq', a.seq, 'at', floor(extract(epoch from a.at) * 1000),
      'action', a.action, 'id', encode(a.event_id, 'hex'), 'eventSeq', a.event_seq, 'kind', a.event_kind,
      'audience', a.event_audience, 'terms', string_to_array(replace(array_to_string(a.event_terms, ' '), '-', ''), ' ')) end
    from acts a where (with_acts or with_removals) and a.community = c and a.seq > after and a.seq <= through
      and case when a.event_id is null then with_acts else with_removals and (kinds is null or a.event_kind = any (kinds)) end
  ) wanted;
end $$;

CREATE FUNCTION public.read_log_bodies(c integer, after bigint, through bigint, kinds integer[]) RETURNS text
    LANGUAGE plpgsql STABLE
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    AS $$
begin
  return (
    select string_agg(seq || body, e'\n') from events
    where community = c and seq > after and seq <= through and (kinds is null or kind = any (kinds)));
end $$;

CREATE FUNCTION public.read_moving(c integer, seqs bigint[]) RETURNS TABLE(seq bigint, rank bigint, kind integer, keys text, text bytea)
    LANGUAGE plpgsql STABLE
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    AS $$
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

CREATE FUNCTION public.read_older_events(c integer, time_keys uuid[], floor bigint, most integer, OUT head bigint, OUT lowest bigint, OUT horizon bigint, OUT entries bytea, OUT bodies bytea) RETURNS record
    LANGUAGE plpgsql STABLE
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    AS $$
begin
  select seq, coalesce((select a.horizon from archives a where community = c), -1) into head, horizon
  from heads where community = c;
  select least(floor, greatest(horizon, max((
    select rank - 1 from (
      select rank, sum(octet_length(body)) over (order by rank desc rows unbounded preceding) as bytes
      from events where by_time = key and rank <= floor and rank > horizon) running
    where bytes >= most limit 1))))
  into lowest from unnest(time_keys) key;
  select coalesce(string_agg(int8send(rank) || card, ''), ''), textsend(coalesce(string_agg(body || ']', ''), ''))
  into entries, bodies from unnest(time_keys) key, lateral (
    select rank, card, body from events where by_time = key and rank <= floor and rank > lowest order by rank desc) e;
end $$;

CREATE FUNCTION public.record_act(c integer, act text, what jsonb) RETURNS bigint
    LANGUAGE sql
    AS $$
  with logged as (
    insert into acts (community, seq, action, detail) values (c, nextval('ingest_seq'), act, what) returning seq
  )
  update heads set seq = logged.seq from logged where community = c returning heads.seq
$$;

CREATE FUNCTION public.redact(c integer, seqs bigint[], digests text[], cause text) RETURNS void
    LANGUAGE plpgsql SECURITY DEFINER
    SET search_path TO 'public', 'pg_temp'
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    AS $$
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

CREATE FUNCTION public.refuse_revival() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
begin
  if exists (select from public.purges where community = old.id) then
    raise exception 'the community is being erased' using errcode = 'insufficient_privilege';
  end if;
  return new;
end $$;

CREATE FUNCTION public.require_audit_entry(c integer, number bigint, digest bytea) RETURNS void
    LANGUAGE plpgsql
    AS $$
begin
  if not exists (select from audit_entries where community = c and entry = number and hash = digest) then
    raise exception 'the entry that was signed is no longer in the chain' using errcode = 'MR002';
  end if;
end $$;

CREATE FUNCTION public.retire_workflow(n bigint) RETURNS void
    LANGUAGE plpgsql
    AS $$
begin
  update workflows set deleted = epoch_ms(now()), hook = null, tick = null where number = n and deleted is null;
  delete from workflow_secrets where workflow = n;
  update jobs j set again = case when held then now() end, due = case when held then due else now() end
  from workflow_runs r
  where r.workflow = n and r.ended is null and j.community = r.community and j.type = 'run' and j.key = r.id::text;
end $$;

CREATE FUNCTION public.save_run(c integer, run uuid, new_status text, new_state text, over boolean) RETURNS void
    LANGUAGE plpgsql
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    AS $$
declare
  waits boolean := new_status like 'waiting%';
begin
  update workflow_runs set status = new_status, state = new_state,
    ended = coalesce(ended, case when over then epoch_ms(now()) end),
    until = case when waits then until end, approval = case when waits then approval end,
    decision = case when waits then decision end
  where community = c and id = run;
end $$;

CREATE FUNCTION public.scan(source text, keys uuid[], tops bigint[], bottoms bigint[], takes integer[], cs integer[], OUT entries bytea, OUT horizons json) RETURNS record
    LANGUAGE plpgsql STABLE
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    AS $$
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

CREATE FUNCTION public.search_records(c integer, parts bigint[], ends integer[], pages integer[], starts integer[], sizes integer[]) RETURNS TABLE(part bigint, erased json, records bytea)
    LANGUAGE plpgsql STABLE
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    AS $$
begin
  return query
  select p.id, to_json(p.erased), coalesce((
    select string_agg((
      select substring(d.records from starts[run] + 1 for sizes[run]) from search_documents d
      where d.community = c and d.part = p.id and d.page = pages[run]), '')
    from generate_series(coalesce(ends[n - 1], 0) + 1, ends[n]) run), '')
  from generate_series(1, cardinality(parts)) n,
    lateral (select * from search_parts where community = c and id = parts[n] limit 1) p
  where exists (select from cursors where community = c and consumer = 'search' and not clearing);
end $$;

CREATE FUNCTION public.search_take(c integer, taken bigint) RETURNS TABLE(erased json, records bytea, terms bytea, places bytea)
    LANGUAGE plpgsql
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    AS $$
begin
  return query
  with p as (delete from search_parts where community = c and id = taken returning *),
    d as (delete from search_documents where community = c and part = taken returning *)
  select to_json(p.erased), (select string_agg(d.records, '' order by page) from d), null::bytea, null::bytea from p;
  return query
  with g as (delete from search_pages where community = c and part = taken returning *)
  select null::json, null::bytea, g.terms, g.places from g order by high;
end $$;

CREATE FUNCTION public.search_terms(c integer, parts bigint[], lows text[], highs text[], placed boolean) RETURNS TABLE(part bigint, span integer, terms bytea, places bytea)
    LANGUAGE plpgsql STABLE
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    AS $$
begin
  return query
  select p.id, s.n, x.terms, case when placed then x.places end
  from (
    select n - 1 as n, decode(lows[n], 'hex') as low, decode(highs[n], 'hex') as high
    from generate_series(1, cardinality(lows)) n offset 0) s,
    unnest(parts) p(id), lateral (
      (select * from search_pages g
       where s.low < s.high and g.community = c and g.part = p.id and g.high >= s.low and g.high < s.high offset 0)
      union all
      (select * from search_pages g where g.community = c and g.part = p.id and g.high >= s.high order by g.high limit 1)
    ) x
  where x.low <= s.high;
end $$;

CREATE FUNCTION public.server_identity() RETURNS text
    LANGUAGE plpgsql STABLE
    AS $$
begin
  return concat_ws(' ', extract(epoch from pg_postmaster_start_time()),
    (select oid from pg_database where datname = current_database()), pg_relation_filenode('public.timeline'));
end $$;

CREATE FUNCTION public.skip_lost_epochs() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
begin
  new.epoch := greatest(new.epoch, (select first from public.timeline where only_row));
  return new;
end $$;

CREATE FUNCTION public.spare_objects() RETURNS trigger
    LANGUAGE plpgsql
    AS $_$
declare
  target text;
begin
  if not exists (select from moves where community = new.id and phase <> 'leaving') then
    return new;
  end if;
  for target in select name from journalled_tables where owned loop
    execute format('delete from %s where community = $1', target) using new.id;
  end loop;
  delete from moves where community = new.id and phase = 'abandoned';
  return null;
end $_$;

CREATE TABLE public.repositories (
    community integer NOT NULL,
    owner text NOT NULL,
    name text NOT NULL,
    manifest text NOT NULL,
    scope integer NOT NULL,
    label text NOT NULL,
    stated_at bigint NOT NULL,
    abandoned timestamp with time zone,
    bytes bigint NOT NULL
);

CREATE FUNCTION public.swap_manifest(c integer, decided_in bigint, was text, next public.repositories, added text[], dropped text[]) RETURNS void
    LANGUAGE plpgsql
    AS $$
declare
  taken integer;
begin
  perform claim(c, decided_in);
  if was is null then
    insert into repositories select next.* on conflict do nothing;
  else
    update repositories set manifest = next.manifest, scope = next.scope, stated_at = next.stated_at, abandoned = null,
      bytes = next.bytes
    where community = c and owner = next.owner and name = next.name and manifest = was;
  end if;
  if not found then
    raise exception 'the manifest has moved' using errcode = 'MR001';
  end if;
  delete from git_litter where community = c and name = any (added) and not doomed;
  get diagnostics taken = row_count;
  if taken <> cardinality(added) then
    raise exception 'the objects of a push were swept before it ended';
  end if;
  insert into git_litter (community, name) select c, unnest(dropped);
end $$;

CREATE TABLE public.jobs (
    id bigint NOT NULL,
    community integer NOT NULL,
    type text NOT NULL,
    key text NOT NULL COLLATE pg_catalog."C",
    payload text NOT NULL,
    due timestamp with time zone NOT NULL,
    held boolean DEFAULT false NOT NULL,
    fence integer DEFAULT 0 NOT NULL,
    attempt integer DEFAULT 0 NOT NULL,
    again timestamp with time zone,
    outbox text
)
WITH (autovacuum_vacuum_scale_factor='0', autovacuum_vacuum_threshold='5000');

CREATE FUNCTION public.take_jobs(types text[], most integer, share integer, running integer[], lease interval) RETURNS SETOF public.jobs
    LANGUAGE plpgsql
    SET plan_cache_mode TO 'force_generic_plan'
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET enable_hashjoin TO 'off'
    SET enable_mergejoin TO 'off'
    SET jit TO 'off'
    AS $$
declare
  waiting integer[] := array(select community from jobs where due <= now() order by due limit 1000);
begin
  if cardinality(waiting) = 0 then
    return;
  elsif cardinality(waiting) = 1000 then
    -- One community's backlog may hide the others, so hop from each community to the next.
    waiting := array(
      with recursive hop(c) as (
        select min(community) from jobs
        union all select (select min(community) from jobs where community > c) from hop where c is not null)
      select c from hop);
  end if;
  return query
  update jobs set held = true, due = now() + lease, fence = fence + 1, attempt = attempt + 1, again = null
  where id = any (array(
    select j.id
    from (select id, cardinality(array_positions(running, id)) as taken from communities
          where id = any (waiting) and state = 'active') c,
      lateral (select id, due from jobs where community = c.id and due <= now() and type = any (types)
               order by due limit greatest(least(most, share - c.taken), 0) for update skip locked) j
    order by c.taken + row_number() over (partition by c.id order by j.due), j.due limit most))
  returning *;
end $$;

CREATE FUNCTION public.take_publication(c integer, s integer, seen bigint, shown bigint, pause interval) RETURNS TABLE(previous bigint, head bigint)
    LANGUAGE plpgsql
    AS $$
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

CREATE FUNCTION public.upload_obstacle(c integer, hash text, who text, charge bigint, key_quota bigint, quota bigint) RETURNS text
    LANGUAGE sql STABLE
    AS $$
  select case
    when exists (select from marks where community = c and type = 'banned-blob' and key = hash) then 'banned'
    when exists (select from uploads where community = c and sha256 = hash and owner = who) then 'held'
    when charge + coalesce((select bytes from upload_totals where community = c and owner = who), 0) > coalesce(
      (select (detail::jsonb ->> 'bytes')::bigint from marks where community = c and type = 'quota' and key = who),
      key_quota) then 'key'
    when charge + coalesce((select bytes from upload_totals where community = c and owner = ''), 0) > quota
      then 'community'
  end
$$;

CREATE FUNCTION public.watches_moves() RETURNS boolean
    LANGUAGE plpgsql
    AS $$
begin
  return exists (select from moves) and current_setting('meridian.mover', true) is distinct from 'on';
end $$;

CREATE FUNCTION public.without_texts(detail jsonb) RETURNS jsonb
    LANGUAGE sql IMMUTABLE
    AS $$
  select case when jsonb_typeof(detail -> 'settings') = 'object'
    then jsonb_set(detail, '{settings}', (detail -> 'settings')
      - '{name,description,icon,contact,banner,termsOfService,privacyPolicy}'::text[])
    else detail end - 'workflow'
$$;

CREATE FUNCTION public.without_texts(state text) RETURNS text
    LANGUAGE sql IMMUTABLE
    AS $$
  select regexp_replace(state, ',"(name|about|picture|banner|topic|purpose)":"([^"\\]|\\.)*"', '', 'g')
$$;

CREATE TABLE public.arrivals (
    community integer NOT NULL,
    until timestamp with time zone NOT NULL
)
WITH (fillfactor='20');

CREATE TABLE public.moves (
    community integer NOT NULL,
    token uuid NOT NULL,
    peer integer NOT NULL,
    phase text NOT NULL,
    turn integer DEFAULT 1 NOT NULL,
    touched timestamp with time zone DEFAULT now() NOT NULL,
    applied pg_snapshot,
    standing jsonb,
    timeline bigint DEFAULT public.current_timeline(),
    CONSTRAINT moves_phase_check CHECK ((phase = ANY (ARRAY['leaving'::text, 'switched'::text, 'left'::text, 'arriving'::text, 'abandoned'::text])))
);

CREATE VIEW public.absent AS
 SELECT arrivals.community
   FROM public.arrivals
UNION ALL
 SELECT moves.community
   FROM public.moves
  WHERE (moves.phase <> 'leaving'::text);

CREATE TABLE public.archive_buckets (
    community integer NOT NULL,
    generation integer NOT NULL,
    sealed bytea NOT NULL
);

CREATE TABLE public.archive_keys (
    community integer NOT NULL,
    generation integer NOT NULL,
    sealed bytea NOT NULL
);

CREATE TABLE public.archive_litter (
    community integer NOT NULL,
    object text NOT NULL,
    generation integer NOT NULL,
    due timestamp with time zone NOT NULL
);

CREATE TABLE public.archived (
    seq bigint NOT NULL,
    rank bigint NOT NULL,
    accepted_at timestamp with time zone NOT NULL,
    community integer NOT NULL,
    segment integer NOT NULL,
    id uuid NOT NULL,
    author uuid NOT NULL,
    imported boolean NOT NULL,
    event_id bytea NOT NULL,
    card bytea NOT NULL,
    keeper uuid,
    terms uuid[],
    scope integer,
    expires_at bigint
)
WITH (autovacuum_vacuum_insert_scale_factor='0.02', autovacuum_vacuum_scale_factor='0.05');
ALTER TABLE ONLY public.archived ALTER COLUMN seq SET STATISTICS 10;
ALTER TABLE ONLY public.archived ALTER COLUMN rank SET STATISTICS 0;
ALTER TABLE ONLY public.archived ALTER COLUMN accepted_at SET STATISTICS 0;
ALTER TABLE ONLY public.archived ALTER COLUMN community SET STATISTICS 10;
ALTER TABLE ONLY public.archived ALTER COLUMN segment SET STATISTICS 10;
ALTER TABLE ONLY public.archived ALTER COLUMN id SET STATISTICS 0;
ALTER TABLE ONLY public.archived ALTER COLUMN author SET STATISTICS 0;
ALTER TABLE ONLY public.archived ALTER COLUMN imported SET STATISTICS 0;
ALTER TABLE ONLY public.archived ALTER COLUMN event_id SET STATISTICS 0;
ALTER TABLE ONLY public.archived ALTER COLUMN card SET STATISTICS 0;
ALTER TABLE ONLY public.archived ALTER COLUMN keeper SET STATISTICS 0;
ALTER TABLE ONLY public.archived ALTER COLUMN terms SET STATISTICS 0;
ALTER TABLE ONLY public.archived ALTER COLUMN scope SET STATISTICS 10;
ALTER TABLE ONLY public.archived ALTER COLUMN expires_at SET STATISTICS 10;

CREATE TABLE public.archives (
    community integer NOT NULL,
    horizon bigint DEFAULT '-1'::integer NOT NULL,
    last_segment integer DEFAULT 0 NOT NULL,
    reached bigint DEFAULT '-1'::integer NOT NULL,
    due timestamp with time zone DEFAULT now() NOT NULL,
    flushed timestamp with time zone DEFAULT '-infinity'::timestamp with time zone NOT NULL,
    held_until timestamp with time zone DEFAULT '-infinity'::timestamp with time zone NOT NULL,
    unfinished boolean DEFAULT false NOT NULL,
    error text
)
WITH (fillfactor='50');

CREATE TABLE public.attachments (
    community integer NOT NULL,
    sha256 text NOT NULL COLLATE pg_catalog."C",
    owner text NOT NULL COLLATE pg_catalog."C",
    audience integer NOT NULL,
    portrait boolean NOT NULL,
    seq bigint NOT NULL
);

CREATE TABLE public.audit_entries (
    entry bigint NOT NULL,
    through bigint NOT NULL,
    community integer NOT NULL,
    size integer NOT NULL,
    acts integer NOT NULL,
    root bytea NOT NULL,
    hash bytea NOT NULL
);

CREATE TABLE public.audit_heads (
    entry bigint NOT NULL,
    community integer NOT NULL,
    event text NOT NULL
);

CREATE TABLE public.audit_unsigned (
    community integer NOT NULL,
    first bigint NOT NULL,
    last bigint NOT NULL,
    since timestamp with time zone DEFAULT now() NOT NULL
)
WITH (fillfactor='50');

CREATE TABLE public.barred_events (
    community integer NOT NULL,
    event_id bytea NOT NULL
);

CREATE TABLE public.channel_events (
    seq bigint NOT NULL,
    community integer NOT NULL,
    scope integer NOT NULL,
    author integer,
    class smallint NOT NULL
);

CREATE TABLE public.channels (
    community integer NOT NULL,
    seq bigint NOT NULL,
    number integer NOT NULL,
    actor text NOT NULL,
    justification text NOT NULL,
    recorded timestamp with time zone NOT NULL,
    state text NOT NULL
);

CREATE TABLE public.commands (
    community integer NOT NULL,
    id bytea NOT NULL,
    refused boolean NOT NULL
);

CREATE TABLE public.communities (
    id integer NOT NULL,
    state text DEFAULT 'active'::text NOT NULL,
    mode text NOT NULL,
    settings jsonb DEFAULT '{}'::jsonb NOT NULL,
    salt text NOT NULL,
    self text NOT NULL,
    sealed_key bytea NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    erase_at timestamp with time zone,
    CONSTRAINT communities_check CHECK (((state = 'deleted'::text) = (erase_at IS NOT NULL))),
    CONSTRAINT communities_mode_check CHECK ((mode = ANY (ARRAY['members'::text, 'curated'::text, 'open'::text]))),
    CONSTRAINT communities_state_check CHECK ((state = ANY (ARRAY['active'::text, 'suspended'::text, 'deleted'::text])))
);

ALTER TABLE public.communities ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.communities_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);

CREATE TABLE public.consumer_tables (
    name text NOT NULL,
    consumer text NOT NULL
);

CREATE TABLE public.cursors (
    community integer NOT NULL,
    consumer text NOT NULL,
    seq bigint DEFAULT 0 NOT NULL,
    clearing boolean DEFAULT false NOT NULL,
    failures integer DEFAULT 0 NOT NULL,
    error text
)
WITH (fillfactor='50');

CREATE TABLE public.erasures (
    community integer NOT NULL,
    term uuid NOT NULL,
    until bigint NOT NULL,
    scope integer,
    action text NOT NULL
);

CREATE VIEW public.generations AS
 SELECT community,
    ( SELECT communities.self
           FROM public.communities
          WHERE (communities.id = k.community)) AS self,
    generation,
    sealed AS "sealedKey",
    ( SELECT archive_buckets.sealed
           FROM public.archive_buckets
          WHERE ((archive_buckets.community = k.community) AND (archive_buckets.generation = k.generation))) AS "sealedBucket"
   FROM public.archive_keys k;

CREATE TABLE public.git_litter (
    community integer NOT NULL,
    name text NOT NULL,
    due timestamp with time zone DEFAULT (now() + '01:00:00'::interval) NOT NULL,
    doomed boolean DEFAULT false NOT NULL
);

CREATE TABLE public.grants (
    community integer NOT NULL,
    seq bigint NOT NULL,
    epoch bigint NOT NULL,
    subject text NOT NULL,
    scope integer NOT NULL,
    role text NOT NULL,
    granter text NOT NULL,
    justification text NOT NULL,
    recorded timestamp with time zone NOT NULL,
    since timestamp with time zone NOT NULL,
    until timestamp with time zone,
    admits boolean NOT NULL,
    sponsor text,
    kinds integer[],
    interest jsonb
);

CREATE TABLE public.heads (
    community integer NOT NULL,
    seq bigint DEFAULT 0 NOT NULL,
    epoch bigint DEFAULT 0 NOT NULL,
    began timestamp with time zone DEFAULT now() NOT NULL,
    ends timestamp with time zone DEFAULT 'infinity'::timestamp with time zone NOT NULL,
    leased_to text
)
WITH (fillfactor='20');

CREATE TABLE public.hosting_tokens (
    sig bytea NOT NULL,
    expires_at timestamp with time zone NOT NULL
);

CREATE TABLE public.hosts (
    host text NOT NULL,
    community integer NOT NULL,
    canonical boolean NOT NULL
);

CREATE TABLE public.inbox_items (
    person bigint NOT NULL,
    seq bigint NOT NULL,
    thread bigint NOT NULL,
    community integer NOT NULL,
    scope integer NOT NULL
);

CREATE SEQUENCE public.ingest_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;

CREATE TABLE public.invoices (
    community integer NOT NULL,
    id text NOT NULL COLLATE pg_catalog."C",
    pubkey text NOT NULL,
    network text NOT NULL,
    sats bigint NOT NULL,
    seconds integer NOT NULL,
    sealed bytea NOT NULL,
    bolt11 text,
    payment_hash text,
    created timestamp with time zone DEFAULT now() NOT NULL,
    expires timestamp with time zone NOT NULL,
    check_at timestamp with time zone NOT NULL
);

ALTER TABLE public.jobs ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.jobs_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);

CREATE VIEW public.journalled_tables AS
 SELECT ((tgrelid)::regclass)::text AS name,
    tgrelid AS relation,
    (EXISTS ( SELECT
           FROM pg_attribute
          WHERE ((pg_attribute.attrelid = pg_trigger.tgrelid) AND (pg_attribute.attname = 'community'::name)))) AS owned
   FROM pg_trigger
  WHERE (tgname = 'journalled'::name)
  ORDER BY tgrelid;

CREATE TABLE public.leases (
    consumer text NOT NULL,
    term bigint DEFAULT 1 NOT NULL,
    holder text NOT NULL,
    expires timestamp with time zone NOT NULL
)
WITH (fillfactor='20');

CREATE TABLE public.links (
    community integer NOT NULL,
    id text NOT NULL COLLATE pg_catalog."C",
    url text NOT NULL,
    direction text NOT NULL,
    filter text NOT NULL,
    gated text NOT NULL,
    author text NOT NULL,
    state text NOT NULL,
    created timestamp with time zone DEFAULT now() NOT NULL,
    checked bigint NOT NULL,
    channel integer,
    side text,
    onward boolean DEFAULT false NOT NULL,
    peer_key text,
    until timestamp with time zone,
    synced timestamp with time zone,
    lag_ms integer DEFAULT 0 NOT NULL,
    received bigint DEFAULT 0 NOT NULL,
    sent bigint DEFAULT 0 NOT NULL,
    failures integer DEFAULT 0 NOT NULL,
    error text,
    error_at timestamp with time zone
);

CREATE TABLE public.live_grants (
    community integer NOT NULL,
    through bigint NOT NULL,
    seqs bigint[] NOT NULL
);

CREATE TABLE public.push_leases (
    id bigint NOT NULL,
    community integer NOT NULL,
    holder text NOT NULL COLLATE pg_catalog."C",
    name text NOT NULL COLLATE pg_catalog."C",
    generation bigint NOT NULL,
    event text NOT NULL,
    seq bigint NOT NULL,
    expires timestamp with time zone NOT NULL,
    sealed bytea,
    pending bigint[] DEFAULT '{}'::bigint[] NOT NULL,
    quiet_until timestamp with time zone DEFAULT '-infinity'::timestamp with time zone NOT NULL
);

CREATE VIEW public.live_push_leases AS
 SELECT id,
    community,
    holder,
    name,
    generation,
    event,
    seq,
    expires,
    sealed,
    pending,
    quiet_until
   FROM public.push_leases l
  WHERE ((sealed IS NOT NULL) AND (expires > now()) AND ( SELECT true
           FROM public.events e
          WHERE ((e.community = l.community) AND (e.seq = l.seq))));

CREATE TABLE public.workflows (
    number bigint NOT NULL,
    community integer NOT NULL,
    id text NOT NULL COLLATE pg_catalog."C",
    name text NOT NULL,
    owner text NOT NULL,
    scope integer NOT NULL,
    channel text NOT NULL,
    version integer NOT NULL,
    enabled boolean NOT NULL,
    trigger text NOT NULL,
    since bigint NOT NULL,
    event text,
    event_seq bigint,
    hook text,
    tick bigint,
    deleted bigint,
    timeouts integer DEFAULT 0 NOT NULL,
    restored_version integer
);

CREATE VIEW public.live_workflows AS
 SELECT number,
    community,
    id,
    name,
    owner,
    scope,
    channel,
    version,
    enabled,
    trigger,
    since,
    event,
    event_seq,
    hook,
    tick,
    deleted
   FROM public.workflows w
  WHERE ((deleted IS NULL) AND ((event_seq IS NULL) OR ( SELECT true
           FROM public.events e
          WHERE ((e.community = w.community) AND (e.seq = w.event_seq)))));

CREATE TABLE public.marks (
    community integer NOT NULL,
    type text NOT NULL,
    key text NOT NULL COLLATE pg_catalog."C",
    seq bigint NOT NULL,
    detail text
);

CREATE TABLE public.migrations (
    name text NOT NULL,
    applied_at timestamp with time zone DEFAULT now() NOT NULL,
    manifest jsonb
);

CREATE TABLE public.move_journal (
    id bigint NOT NULL,
    community integer NOT NULL,
    xid xid8 DEFAULT pg_current_xact_id() NOT NULL,
    name text NOT NULL,
    before text,
    after text
);

ALTER TABLE public.move_journal ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.move_journal_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);

CREATE TABLE public.placements (
    community integer NOT NULL,
    shard integer NOT NULL
);

CREATE TABLE public.pods (
    id uuid NOT NULL,
    clustered boolean NOT NULL,
    seen timestamp with time zone DEFAULT now() NOT NULL
);

CREATE TABLE public.postings (
    rank bigint NOT NULL,
    term uuid NOT NULL,
    card bytea NOT NULL
)
WITH (autovacuum_vacuum_insert_scale_factor='0.02', autovacuum_vacuum_scale_factor='0.05');
ALTER TABLE ONLY public.postings ALTER COLUMN rank SET STATISTICS 0;
ALTER TABLE ONLY public.postings ALTER COLUMN term SET STATISTICS 10;
ALTER TABLE ONLY public.postings ALTER COLUMN card SET STATISTICS 0;

CREATE TABLE public.publications (
    community integer NOT NULL,
    scope integer NOT NULL,
    wanted bigint NOT NULL,
    done bigint DEFAULT 0 NOT NULL,
    not_before timestamp with time zone DEFAULT '-infinity'::timestamp with time zone NOT NULL,
    moved jsonb DEFAULT '{}'::jsonb NOT NULL,
    shown_at timestamp with time zone
);

CREATE TABLE public.purged_communities (
    id integer NOT NULL,
    self text NOT NULL,
    due timestamp with time zone DEFAULT now() NOT NULL,
    swept boolean DEFAULT false NOT NULL
);

CREATE TABLE public.purges (
    community integer NOT NULL
);

ALTER TABLE public.push_leases ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.push_leases_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);

CREATE TABLE public.push_terms (
    community integer NOT NULL,
    term text NOT NULL COLLATE pg_catalog."C",
    lease bigint NOT NULL,
    kinds integer[] NOT NULL
);

CREATE TABLE public.read_marks (
    thread bigint NOT NULL,
    seq bigint NOT NULL,
    community integer NOT NULL,
    scope integer NOT NULL,
    pubkey text NOT NULL COLLATE pg_catalog."C"
)
WITH (fillfactor='70');

CREATE TABLE public.redactions (
    community integer NOT NULL,
    act bigint NOT NULL,
    seq bigint NOT NULL
);

CREATE TABLE public.registrations (
    id integer NOT NULL,
    account text NOT NULL,
    email text,
    community integer,
    made timestamp with time zone DEFAULT now() NOT NULL
);

ALTER TABLE public.registrations ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.registrations_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);

CREATE TABLE public.routes (
    host text NOT NULL,
    community integer NOT NULL,
    doubted timestamp with time zone
);

CREATE TABLE public.search_documents (
    part bigint NOT NULL,
    community integer NOT NULL,
    page integer NOT NULL,
    records bytea NOT NULL
)
WITH (autovacuum_vacuum_scale_factor='0.01');
ALTER TABLE ONLY public.search_documents ALTER COLUMN records SET STATISTICS 0;
ALTER TABLE ONLY public.search_documents ALTER COLUMN records SET STORAGE PLAIN;

CREATE TABLE public.search_pages (
    part bigint NOT NULL,
    community integer NOT NULL,
    low bytea NOT NULL,
    high bytea NOT NULL,
    terms bytea NOT NULL,
    places bytea NOT NULL
)
WITH (autovacuum_vacuum_scale_factor='0.01');
ALTER TABLE ONLY public.search_pages ALTER COLUMN low SET STATISTICS 0;
ALTER TABLE ONLY public.search_pages ALTER COLUMN low SET STORAGE PLAIN;
ALTER TABLE ONLY public.search_pages ALTER COLUMN high SET STATISTICS 0;
ALTER TABLE ONLY public.search_pages ALTER COLUMN high SET STORAGE PLAIN;
ALTER TABLE ONLY public.search_pages ALTER COLUMN terms SET STATISTICS 0;
ALTER TABLE ONLY public.search_pages ALTER COLUMN terms SET STORAGE EXTERNAL;
ALTER TABLE ONLY public.search_pages ALTER COLUMN places SET STATISTICS 0;
ALTER TABLE ONLY public.search_pages ALTER COLUMN places SET STORAGE EXTERNAL;

CREATE TABLE public.search_parts (
    id bigint NOT NULL,
    community integer NOT NULL,
    documents integer NOT NULL,
    weight integer NOT NULL,
    first bigint NOT NULL,
    last bigint NOT NULL,
    bottom bigint NOT NULL,
    top bigint NOT NULL,
    erased bigint[] DEFAULT '{}'::bigint[] NOT NULL,
    stale timestamp with time zone
);

ALTER TABLE public.search_parts ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.search_parts_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);

CREATE TABLE public.seats (
    id bigint NOT NULL,
    community integer NOT NULL,
    scope integer NOT NULL,
    peer_index smallint NOT NULL,
    version smallint NOT NULL,
    pubkey text NOT NULL,
    seen timestamp with time zone DEFAULT now() NOT NULL,
    announced boolean DEFAULT true NOT NULL
);

ALTER TABLE public.seats ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.seats_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);

CREATE TABLE public.segment_keys (
    community integer NOT NULL,
    number integer NOT NULL,
    keys bigint[] NOT NULL
);
ALTER TABLE ONLY public.segment_keys ALTER COLUMN keys SET STATISTICS 0;
ALTER TABLE ONLY public.segment_keys ALTER COLUMN keys SET STORAGE EXTERNAL;

CREATE TABLE public.segments (
    community integer NOT NULL,
    number integer NOT NULL,
    generation integer NOT NULL,
    object text NOT NULL,
    size integer NOT NULL,
    index_size integer NOT NULL,
    events integer NOT NULL,
    bottom bigint NOT NULL,
    top bigint NOT NULL,
    stale boolean NOT NULL,
    CONSTRAINT segments_check CHECK (((index_size >= 1) AND (index_size <= size))),
    CONSTRAINT segments_size_check CHECK (((size)::double precision < ((2)::double precision ^ (28)::double precision)))
);

CREATE TABLE public.shard_identity (
    deployment uuid DEFAULT gen_random_uuid() NOT NULL,
    number integer DEFAULT 0 NOT NULL,
    only_row boolean DEFAULT true NOT NULL,
    CONSTRAINT shard_identity_only_row_check CHECK (only_row)
);

CREATE TABLE public.shards (
    number integer NOT NULL,
    name text NOT NULL,
    sealed_url bytea NOT NULL,
    options jsonb NOT NULL,
    CONSTRAINT shards_number_check CHECK (((number >= 1) AND (number <= 127)))
);

CREATE TABLE public.shared_authors (
    community integer NOT NULL,
    channel integer NOT NULL,
    pubkey text NOT NULL COLLATE pg_catalog."C",
    peer text NOT NULL,
    since bigint NOT NULL,
    name text
);

CREATE TABLE public.shared_feed_items (
    seq bigint NOT NULL,
    due timestamp with time zone NOT NULL,
    community integer NOT NULL,
    deliveries integer NOT NULL,
    app text NOT NULL COLLATE pg_catalog."C"
)
WITH (fillfactor='70');

CREATE TABLE public.shared_feeds (
    cursor bigint NOT NULL,
    community integer NOT NULL,
    app text NOT NULL COLLATE pg_catalog."C"
)
WITH (fillfactor='70');

CREATE TABLE public.spent_tokens (
    community integer NOT NULL,
    sig bytea NOT NULL,
    expires_at timestamp with time zone NOT NULL
);

CREATE VIEW public.stored AS
 SELECT events.community,
    events.seq,
    events.rank,
    events.accepted_at,
    events.imported,
    events.kind,
    events.id,
    events.card,
    substr(events.body, 8, 64) AS hex,
    events.expires_at,
    events.body
   FROM public.events
UNION ALL
 SELECT archived.community,
    archived.seq,
    archived.rank,
    archived.accepted_at,
    archived.imported,
    (public.card_field(archived.card, 1, 2))::integer AS kind,
    archived.id,
    (int8send(archived.seq) || archived.card) AS card,
    encode(archived.event_id, 'hex'::text) AS hex,
    archived.expires_at,
    NULL::text AS body
   FROM public.archived;

CREATE TABLE public.sync_cursors (
    community integer NOT NULL,
    link text NOT NULL,
    pulled bigint DEFAULT 0 NOT NULL,
    pushed bigint DEFAULT 0 NOT NULL,
    walked bigint DEFAULT 0 NOT NULL
);

CREATE TABLE public.timeline (
    first bigint NOT NULL,
    server text NOT NULL,
    reconciled boolean DEFAULT false NOT NULL,
    only_row boolean DEFAULT true NOT NULL,
    CONSTRAINT timeline_only_row_check CHECK (only_row)
);

CREATE TABLE public.tombstones (
    until bigint NOT NULL,
    community integer NOT NULL,
    author uuid NOT NULL,
    target uuid NOT NULL
);

CREATE TABLE public.trust_lists (
    community integer NOT NULL,
    seq bigint NOT NULL,
    author text NOT NULL COLLATE pg_catalog."C",
    kind integer NOT NULL,
    keys bytea NOT NULL
);
ALTER TABLE ONLY public.trust_lists ALTER COLUMN keys SET STORAGE EXTERNAL;

CREATE TABLE public.unowned_objects (
    community integer NOT NULL,
    object text NOT NULL,
    due timestamp with time zone NOT NULL,
    taken boolean DEFAULT false NOT NULL
);

CREATE TABLE public.upload_totals (
    community integer NOT NULL,
    owner text NOT NULL COLLATE pg_catalog."C",
    bytes bigint NOT NULL
);

CREATE TABLE public.uploads (
    community integer NOT NULL,
    sha256 text NOT NULL COLLATE pg_catalog."C",
    owner text NOT NULL COLLATE pg_catalog."C",
    object text NOT NULL,
    size bigint NOT NULL,
    charge bigint NOT NULL,
    type text NOT NULL,
    extension text NOT NULL,
    dim text,
    thumb_size integer,
    secret text NOT NULL,
    open boolean NOT NULL,
    audiences integer[] DEFAULT '{}'::integer[] NOT NULL,
    uploaded timestamp with time zone DEFAULT clock_timestamp() NOT NULL
);

CREATE TABLE public.usage_spans (
    community integer NOT NULL,
    span bigint NOT NULL,
    events integer NOT NULL,
    bytes bigint NOT NULL
);

CREATE TABLE public.usage_totals (
    community integer NOT NULL,
    seq bigint DEFAULT 0 NOT NULL,
    events bigint DEFAULT 0 NOT NULL,
    bytes bigint DEFAULT 0 NOT NULL
)
WITH (fillfactor='50');

CREATE TABLE public.versions (
    rank bigint NOT NULL,
    community integer NOT NULL,
    address uuid NOT NULL,
    id uuid NOT NULL,
    event_id text NOT NULL COLLATE pg_catalog."C"
);

CREATE TABLE public.wallets (
    community integer NOT NULL,
    sealed bytea NOT NULL
);

CREATE TABLE public.workflow_runs (
    community integer NOT NULL,
    id uuid NOT NULL,
    workflow bigint NOT NULL,
    version integer NOT NULL,
    seq bigint,
    status text DEFAULT 'pending'::text NOT NULL,
    state text NOT NULL,
    created bigint DEFAULT public.epoch_ms(clock_timestamp()) NOT NULL,
    ended bigint,
    until bigint,
    approval text,
    decision text
)
WITH (autovacuum_vacuum_scale_factor='0.02');

CREATE TABLE public.workflow_secrets (
    workflow bigint NOT NULL,
    name text NOT NULL,
    sealed bytea NOT NULL
);

CREATE TABLE public.workflow_versions (
    workflow bigint NOT NULL,
    version integer NOT NULL,
    source text NOT NULL,
    definition text NOT NULL,
    replaced bigint
);

ALTER TABLE public.workflows ALTER COLUMN number ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.workflows_number_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);

ALTER TABLE ONLY public.acts
    ADD CONSTRAINT acts_pkey PRIMARY KEY (community, seq);

ALTER TABLE ONLY public.archive_buckets
    ADD CONSTRAINT archive_buckets_pkey PRIMARY KEY (community, generation);

ALTER TABLE ONLY public.archive_keys
    ADD CONSTRAINT archive_keys_pkey PRIMARY KEY (community, generation);

ALTER TABLE ONLY public.archive_litter
    ADD CONSTRAINT archive_litter_pkey PRIMARY KEY (community, object);

ALTER TABLE ONLY public.archived
    ADD CONSTRAINT archived_pkey PRIMARY KEY (community, seq) WITH (fillfactor='100');

ALTER TABLE ONLY public.archives
    ADD CONSTRAINT archives_pkey PRIMARY KEY (community);

ALTER TABLE ONLY public.arrivals
    ADD CONSTRAINT arrivals_pkey PRIMARY KEY (community);

ALTER TABLE ONLY public.attachments
    ADD CONSTRAINT attachments_pkey PRIMARY KEY (community, sha256, owner, audience, portrait, seq);

ALTER TABLE ONLY public.audit_entries
    ADD CONSTRAINT audit_entries_pkey PRIMARY KEY (community, entry);

ALTER TABLE ONLY public.audit_heads
    ADD CONSTRAINT audit_heads_pkey PRIMARY KEY (community, entry);

ALTER TABLE ONLY public.audit_unsigned
    ADD CONSTRAINT audit_unsigned_pkey PRIMARY KEY (community);

ALTER TABLE ONLY public.barred_events
    ADD CONSTRAINT barred_events_pkey PRIMARY KEY (community, event_id);

ALTER TABLE ONLY public.channel_events
    ADD CONSTRAINT channel_events_pkey PRIMARY KEY (community, scope, class, seq);

ALTER TABLE ONLY public.channels
    ADD CONSTRAINT channels_pkey PRIMARY KEY (community, seq);

ALTER TABLE ONLY public.commands
    ADD CONSTRAINT commands_pkey PRIMARY KEY (community, id);

ALTER TABLE ONLY public.communities
    ADD CONSTRAINT communities_pkey PRIMARY KEY (id);

ALTER TABLE ONLY public.consumer_tables
    ADD CONSTRAINT consumer_tables_pkey PRIMARY KEY (name);

ALTER TABLE ONLY public.cursors
    ADD CONSTRAINT cursors_pkey PRIMARY KEY (community, consumer);

ALTER TABLE ONLY public.erasures
    ADD CONSTRAINT erasures_pkey PRIMARY KEY (community, term);

ALTER TABLE ONLY public.events
    ADD CONSTRAINT events_pkey PRIMARY KEY (community, seq);

ALTER TABLE ONLY public.git_litter
    ADD CONSTRAINT git_litter_pkey PRIMARY KEY (community, name);

ALTER TABLE ONLY public.grants
    ADD CONSTRAINT grants_pkey PRIMARY KEY (community, seq);

ALTER TABLE ONLY public.heads
    ADD CONSTRAINT heads_pkey PRIMARY KEY (community);

ALTER TABLE ONLY public.hosting_tokens
    ADD CONSTRAINT hosting_tokens_pkey PRIMARY KEY (sig);

ALTER TABLE ONLY public.hosts
    ADD CONSTRAINT hosts_pkey PRIMARY KEY (host);

ALTER TABLE ONLY public.inbox_items
    ADD CONSTRAINT inbox_items_pkey PRIMARY KEY (community, person, seq);

ALTER TABLE ONLY public.invoices
    ADD CONSTRAINT invoices_pkey PRIMARY KEY (community, id);

ALTER TABLE ONLY public.jobs
    ADD CONSTRAINT jobs_community_type_key_key UNIQUE (community, type, key);

ALTER TABLE ONLY public.jobs
    ADD CONSTRAINT jobs_pkey PRIMARY KEY (id);

ALTER TABLE ONLY public.leases
    ADD CONSTRAINT leases_pkey PRIMARY KEY (consumer);

ALTER TABLE ONLY public.links
    ADD CONSTRAINT links_pkey PRIMARY KEY (community, id);

ALTER TABLE ONLY public.live_grants
    ADD CONSTRAINT live_grants_pkey PRIMARY KEY (community);

ALTER TABLE ONLY public.marks
    ADD CONSTRAINT marks_pkey PRIMARY KEY (community, type, key);

ALTER TABLE ONLY public.migrations
    ADD CONSTRAINT migrations_pkey PRIMARY KEY (name);

ALTER TABLE ONLY public.move_journal
    ADD CONSTRAINT move_journal_pkey PRIMARY KEY (community, id);

ALTER TABLE ONLY public.moves
    ADD CONSTRAINT moves_pkey PRIMARY KEY (community);

ALTER TABLE ONLY public.pending_removals
    ADD CONSTRAINT pending_removals_pkey PRIMARY KEY (community, key);

ALTER TABLE ONLY public.placements
    ADD CONSTRAINT placements_pkey PRIMARY KEY (community);

ALTER TABLE ONLY public.pods
    ADD CONSTRAINT pods_pkey PRIMARY KEY (id);

ALTER TABLE ONLY public.publications
    ADD CONSTRAINT publications_pkey PRIMARY KEY (community, scope);

ALTER TABLE ONLY public.purged_communities
    ADD CONSTRAINT purged_communities_pkey PRIMARY KEY (id);

ALTER TABLE ONLY public.purges
    ADD CONSTRAINT purges_pkey PRIMARY KEY (community);

ALTER TABLE ONLY public.push_leases
    ADD CONSTRAINT push_leases_community_holder_name_key UNIQUE (community, holder, name);

ALTER TABLE ONLY public.push_leases
    ADD CONSTRAINT push_leases_pkey PRIMARY KEY (id);

ALTER TABLE ONLY public.read_marks
    ADD CONSTRAINT read_marks_pkey PRIMARY KEY (community, pubkey, scope, thread);

ALTER TABLE ONLY public.redactions
    ADD CONSTRAINT redactions_pkey PRIMARY KEY (community, act, seq);

ALTER TABLE ONLY public.registrations
    ADD CONSTRAINT registrations_community_key UNIQUE (community);

ALTER TABLE ONLY public.registrations
    ADD CONSTRAINT registrations_pkey PRIMARY KEY (id);

ALTER TABLE ONLY public.repositories
    ADD CONSTRAINT repositories_community_label_key UNIQUE (community, label);

ALTER TABLE ONLY public.repositories
    ADD CONSTRAINT repositories_pkey PRIMARY KEY (community, owner, name);

ALTER TABLE ONLY public.routes
    ADD CONSTRAINT routes_pkey PRIMARY KEY (host);

ALTER TABLE ONLY public.search_documents
    ADD CONSTRAINT search_documents_pkey PRIMARY KEY (community, part, page);

ALTER TABLE ONLY public.search_pages
    ADD CONSTRAINT search_pages_pkey PRIMARY KEY (community, part, high);

ALTER TABLE ONLY public.search_parts
    ADD CONSTRAINT search_parts_pkey PRIMARY KEY (community, id);

ALTER TABLE ONLY public.seats
    ADD CONSTRAINT seats_community_scope_peer_index_key UNIQUE (community, scope, peer_index);

ALTER TABLE ONLY public.seats
    ADD CONSTRAINT seats_pkey PRIMARY KEY (id);

ALTER TABLE ONLY public.segment_keys
    ADD CONSTRAINT segment_keys_pkey PRIMARY KEY (community, number);

ALTER TABLE ONLY public.segments
    ADD CONSTRAINT segments_pkey PRIMARY KEY (community, number);

ALTER TABLE ONLY public.shard_identity
    ADD CONSTRAINT shard_identity_pkey PRIMARY KEY (only_row);

ALTER TABLE ONLY public.shards
    ADD CONSTRAINT shards_name_key UNIQUE (name);

ALTER TABLE ONLY public.shards
    ADD CONSTRAINT shards_pkey PRIMARY KEY (number);

ALTER TABLE ONLY public.shared_authors
    ADD CONSTRAINT shared_authors_pkey PRIMARY KEY (community, channel, pubkey);

ALTER TABLE ONLY public.shared_feed_items
    ADD CONSTRAINT shared_feed_items_pkey PRIMARY KEY (community, app, seq);

ALTER TABLE ONLY public.shared_feeds
    ADD CONSTRAINT shared_feeds_pkey PRIMARY KEY (community, app);

ALTER TABLE ONLY public.spent_tokens
    ADD CONSTRAINT spent_tokens_pkey PRIMARY KEY (community, sig);

ALTER TABLE ONLY public.sync_cursors
    ADD CONSTRAINT sync_cursors_pkey PRIMARY KEY (community, link);

ALTER TABLE ONLY public.timeline
    ADD CONSTRAINT timeline_pkey PRIMARY KEY (only_row);

ALTER TABLE ONLY public.tombstones
    ADD CONSTRAINT tombstones_pkey PRIMARY KEY (author, target);

ALTER TABLE ONLY public.trust_lists
    ADD CONSTRAINT trust_lists_pkey PRIMARY KEY (community, seq);

ALTER TABLE ONLY public.unowned_objects
    ADD CONSTRAINT unowned_objects_pkey PRIMARY KEY (community, object);

ALTER TABLE ONLY public.upload_totals
    ADD CONSTRAINT upload_totals_pkey PRIMARY KEY (community, owner);

ALTER TABLE ONLY public.uploads
    ADD CONSTRAINT uploads_pkey PRIMARY KEY (community, sha256, owner);

ALTER TABLE ONLY public.usage_spans
    ADD CONSTRAINT usage_spans_pkey PRIMARY KEY (community, span);

ALTER TABLE ONLY public.usage_totals
    ADD CONSTRAINT usage_totals_pkey PRIMARY KEY (community);

ALTER TABLE ONLY public.versions
    ADD CONSTRAINT versions_pkey PRIMARY KEY (address);

ALTER TABLE ONLY public.wallets
    ADD CONSTRAINT wallets_pkey PRIMARY KEY (community);

ALTER TABLE ONLY public.workflow_runs
    ADD CONSTRAINT workflow_runs_pkey PRIMARY KEY (community, id);

ALTER TABLE ONLY public.workflow_secrets
    ADD CONSTRAINT workflow_secrets_pkey PRIMARY KEY (workflow, name);

ALTER TABLE ONLY public.workflow_versions
    ADD CONSTRAINT workflow_versions_pkey PRIMARY KEY (workflow, version);

ALTER TABLE ONLY public.workflows
    ADD CONSTRAINT workflows_pkey PRIMARY KEY (number);

CREATE INDEX acts_by_event_seq ON public.acts USING btree (community, event_seq) WHERE (event_seq IS NOT NULL);

CREATE INDEX acts_by_prefix ON public.acts USING btree (SUBSTRING(event_id FROM 1 FOR 4), community) WHERE (event_id IS NOT NULL);

CREATE INDEX acts_on_community ON public.acts USING btree (community, seq) WHERE (action ~~ 'community\_%'::text);

CREATE INDEX archived_by_author ON public.archived USING btree (author);

CREATE INDEX archived_by_expiry ON public.archived USING btree (expires_at) WHERE (expires_at IS NOT NULL);

CREATE UNIQUE INDEX archived_by_id ON public.archived USING btree (id);

CREATE INDEX archived_by_keeper ON public.archived USING btree (keeper) WHERE (keeper IS NOT NULL);

CREATE INDEX archived_by_scope ON public.archived USING btree (scope, community) WHERE (scope IS NOT NULL);

CREATE INDEX archived_by_segment ON public.archived USING btree (segment, community) WITH (fillfactor='100');

CREATE INDEX attachments_by_event ON public.attachments USING btree (community, seq);

CREATE INDEX audit_entries_by_seq ON public.audit_entries USING btree (community, through);

CREATE INDEX audit_entries_with_acts ON public.audit_entries USING btree (community, entry) WHERE (acts > 0);

CREATE INDEX communities_to_erase ON public.communities USING btree (erase_at) WHERE (erase_at IS NOT NULL);

CREATE INDEX events_by_author ON public.events USING btree (by_author, rank) INCLUDE (card);

CREATE INDEX events_by_expiry ON public.events USING btree (expires_at) WHERE (expires_at IS NOT NULL);

CREATE UNIQUE INDEX events_by_id ON public.events USING btree (id);

CREATE INDEX events_by_kind ON public.events USING btree (by_kind, rank) INCLUDE (card);

CREATE INDEX events_by_time ON public.events USING btree (by_time, rank) INCLUDE (card);

CREATE INDEX git_litter_due ON public.git_litter USING btree (due);

CREATE INDEX grants_by_end ON public.grants USING btree (community, until) WHERE (until IS NOT NULL);

CREATE INDEX grants_by_sponsor ON public.grants USING btree (sponsor, community) WHERE (sponsor IS NOT NULL);

CREATE INDEX grants_by_start ON public.grants USING btree (community, since) WHERE (since > recorded);

CREATE INDEX grants_by_subject ON public.grants USING btree (subject, community);

CREATE INDEX heads_by_end ON public.heads USING btree (ends) WHERE (ends < 'infinity'::timestamp with time zone);

CREATE INDEX hosting_tokens_by_expiry ON public.hosting_tokens USING btree (expires_at);

CREATE INDEX hosts_by_community ON public.hosts USING btree (community);

CREATE INDEX inbox_items_by_event ON public.inbox_items USING btree (community, seq);

CREATE INDEX jobs_by_community ON public.jobs USING btree (community, due);

CREATE INDEX jobs_by_due ON public.jobs USING btree (due);

CREATE INDEX marks_by_seq ON public.marks USING btree (community, type, seq);

CREATE INDEX pending_removals_by_due ON public.pending_removals USING btree (due);

CREATE INDEX pending_removals_by_requester ON public.pending_removals USING btree (requester);

CREATE INDEX postings_by_term ON public.postings USING btree (term, rank) INCLUDE (card);

CREATE INDEX publications_due ON public.publications USING btree (community) WHERE (wanted > done);

CREATE INDEX push_leases_by_event ON public.push_leases USING btree (community, seq);

CREATE INDEX push_leases_by_expiry ON public.push_leases USING btree (expires);

CREATE INDEX push_terms_by_lease ON public.push_terms USING btree (lease);

CREATE INDEX push_terms_by_term ON public.push_terms USING btree (community, term);

CREATE INDEX redactions_by_seq ON public.redactions USING btree (community, seq, act);

CREATE INDEX registrations_by_account ON public.registrations USING btree (account);

CREATE INDEX routes_by_community ON public.routes USING btree (community);

CREATE INDEX routes_in_doubt ON public.routes USING btree (doubted) WHERE (doubted IS NOT NULL);

CREATE INDEX search_parts_stale ON public.search_parts USING btree (stale) WHERE (stale IS NOT NULL);

CREATE INDEX segment_keys_by_key ON public.segment_keys USING gin (keys) WITH (fastupdate=off);

CREATE INDEX segments_stale ON public.segments USING btree (community) WHERE stale;

CREATE INDEX spent_tokens_by_expiry ON public.spent_tokens USING btree (expires_at);

CREATE INDEX tombstones_by_community ON public.tombstones USING btree (community);

CREATE INDEX trust_lists_by_author ON public.trust_lists USING btree (author, community);

CREATE INDEX unowned_objects_by_due ON public.unowned_objects USING btree (due);

CREATE INDEX uploads_by_owner ON public.uploads USING btree (community, owner, uploaded, sha256);

CREATE INDEX versions_by_community ON public.versions USING btree (community);

CREATE INDEX workflow_runs_active ON public.workflow_runs USING btree (community) WHERE (status = ANY (ARRAY['pending'::text, 'running'::text]));

CREATE INDEX workflow_runs_by_approval ON public.workflow_runs USING btree (approval) WHERE (approval IS NOT NULL);

CREATE INDEX workflow_runs_by_end ON public.workflow_runs USING btree (ended) WHERE (ended IS NOT NULL);

CREATE INDEX workflow_runs_by_event ON public.workflow_runs USING btree (community, seq) WHERE (seq IS NOT NULL);

CREATE INDEX workflow_runs_by_workflow ON public.workflow_runs USING btree (workflow, created);

CREATE INDEX workflow_runs_unfinished ON public.workflow_runs USING btree (workflow, version) WHERE (ended IS NULL);

CREATE INDEX workflow_versions_replaced ON public.workflow_versions USING btree (replaced) WHERE (replaced IS NOT NULL);

CREATE UNIQUE INDEX workflows_by_id ON public.workflows USING btree (community, id) WHERE (deleted IS NULL);

CREATE INDEX workflows_by_scope ON public.workflows USING btree (community, scope);

CREATE INDEX workflows_deleted ON public.workflows USING btree (deleted) WHERE (deleted IS NOT NULL);

CREATE TRIGGER end_restored_shares AFTER UPDATE OF state ON public.communities FOR EACH ROW WHEN (((old.state = 'deleted'::text) AND (new.state = 'active'::text))) EXECUTE FUNCTION public.end_restored_shares();

CREATE TRIGGER journalled AFTER INSERT OR DELETE OR UPDATE ON public.archive_buckets FOR EACH ROW WHEN (public.watches_moves()) EXECUTE FUNCTION public.journal_change('community');

CREATE TRIGGER journalled AFTER INSERT OR DELETE OR UPDATE ON public.archive_keys FOR EACH ROW WHEN (public.watches_moves()) EXECUTE FUNCTION public.journal_change('community');

CREATE TRIGGER journalled AFTER INSERT OR DELETE OR UPDATE ON public.archive_litter FOR EACH ROW WHEN (public.watches_moves()) EXECUTE FUNCTION public.journal_change('community');

CREATE TRIGGER journalled AFTER INSERT OR DELETE OR UPDATE ON public.archived FOR EACH ROW WHEN (public.watches_moves()) EXECUTE FUNCTION public.journal_change('community');

CREATE TRIGGER journalled AFTER INSERT OR DELETE OR UPDATE ON public.archives FOR EACH ROW WHEN (public.watches_moves()) EXECUTE FUNCTION public.journal_change('community');

CREATE TRIGGER journalled AFTER INSERT OR DELETE OR UPDATE ON public.attachments FOR EACH ROW WHEN (public.watches_moves()) EXECUTE FUNCTION public.journal_change('community');

CREATE TRIGGER journalled AFTER INSERT OR DELETE OR UPDATE ON public.audit_heads FOR EACH ROW WHEN (public.watches_moves()) EXECUTE FUNCTION public.journal_change('community');

CREATE TRIGGER journalled AFTER INSERT OR DELETE OR UPDATE ON public.audit_unsigned FOR EACH ROW WHEN (public.watches_moves()) EXECUTE FUNCTION public.journal_change('community');

CREATE TRIGGER journalled AFTER INSERT OR DELETE OR UPDATE ON public.barred_events FOR EACH ROW WHEN (public.watches_moves()) EXECUTE FUNCTION public.journal_change('community');

CREATE TRIGGER journalled AFTER INSERT OR DELETE OR UPDATE ON public.channel_events FOR EACH ROW WHEN (public.watches_moves()) EXECUTE FUNCTION public.journal_change('community');

CREATE TRIGGER journalled AFTER INSERT OR DELETE OR UPDATE ON public.commands FOR EACH ROW WHEN (public.watches_moves()) EXECUTE FUNCTION public.journal_change('community');

CREATE TRIGGER journalled AFTER INSERT OR DELETE OR UPDATE ON public.cursors FOR EACH ROW WHEN (public.watches_moves()) EXECUTE FUNCTION public.journal_change('community');

CREATE TRIGGER journalled AFTER INSERT OR DELETE OR UPDATE ON public.erasures FOR EACH ROW WHEN (public.watches_moves()) EXECUTE FUNCTION public.journal_change('community');

CREATE TRIGGER journalled AFTER INSERT OR DELETE OR UPDATE ON public.git_litter FOR EACH ROW WHEN (public.watches_moves()) EXECUTE FUNCTION public.journal_change('community');

CREATE TRIGGER journalled AFTER INSERT OR DELETE OR UPDATE ON public.inbox_items FOR EACH ROW WHEN (public.watches_moves()) EXECUTE FUNCTION public.journal_change('community');

CREATE TRIGGER journalled AFTER INSERT OR DELETE OR UPDATE ON public.invoices FOR EACH ROW WHEN (public.watches_moves()) EXECUTE FUNCTION public.journal_change('community');

CREATE TRIGGER journalled AFTER INSERT OR DELETE OR UPDATE ON public.jobs FOR EACH ROW WHEN (public.watches_moves()) EXECUTE FUNCTION public.journal_change('community');

CREATE TRIGGER journalled AFTER INSERT OR DELETE OR UPDATE ON public.links FOR EACH ROW WHEN (public.watches_moves()) EXECUTE FUNCTION public.journal_change('community');

CREATE TRIGGER journalled AFTER INSERT OR DELETE OR UPDATE ON public.live_grants FOR EACH ROW WHEN (public.watches_moves()) EXECUTE FUNCTION public.journal_change('community');

CREATE TRIGGER journalled AFTER INSERT OR DELETE OR UPDATE ON public.marks FOR EACH ROW WHEN (public.watches_moves()) EXECUTE FUNCTION public.journal_change('community');

CREATE TRIGGER journalled AFTER INSERT OR DELETE OR UPDATE ON public.pending_removals FOR EACH ROW WHEN (public.watches_moves()) EXECUTE FUNCTION public.journal_change('community');

CREATE TRIGGER journalled AFTER INSERT OR DELETE OR UPDATE ON public.publications FOR EACH ROW WHEN (public.watches_moves()) EXECUTE FUNCTION public.journal_change('community');

CREATE TRIGGER journalled AFTER INSERT OR DELETE OR UPDATE ON public.push_leases FOR EACH ROW WHEN (public.watches_moves()) EXECUTE FUNCTION public.journal_change('community');

CREATE TRIGGER journalled AFTER INSERT OR DELETE OR UPDATE ON public.push_terms FOR EACH ROW WHEN (public.watches_moves()) EXECUTE FUNCTION public.journal_change('community');

CREATE TRIGGER journalled AFTER INSERT OR DELETE OR UPDATE ON public.read_marks FOR EACH ROW WHEN (public.watches_moves()) EXECUTE FUNCTION public.journal_change('community');

CREATE TRIGGER journalled AFTER INSERT OR DELETE OR UPDATE ON public.redactions FOR EACH ROW WHEN (public.watches_moves()) EXECUTE FUNCTION public.journal_change('community');

CREATE TRIGGER journalled AFTER INSERT OR DELETE OR UPDATE ON public.repositories FOR EACH ROW WHEN (public.watches_moves()) EXECUTE FUNCTION public.journal_change('community');

CREATE TRIGGER journalled AFTER INSERT OR DELETE OR UPDATE ON public.search_documents FOR EACH ROW WHEN (public.watches_moves()) EXECUTE FUNCTION public.journal_change('community');

CREATE TRIGGER journalled AFTER INSERT OR DELETE OR UPDATE ON public.search_pages FOR EACH ROW WHEN (public.watches_moves()) EXECUTE FUNCTION public.journal_change('community');

CREATE TRIGGER journalled AFTER INSERT OR DELETE OR UPDATE ON public.search_parts FOR EACH ROW WHEN (public.watches_moves()) EXECUTE FUNCTION public.journal_change('community');

CREATE TRIGGER journalled AFTER INSERT OR DELETE OR UPDATE ON public.seats FOR EACH ROW WHEN (public.watches_moves()) EXECUTE FUNCTION public.journal_change('community');

CREATE TRIGGER journalled AFTER INSERT OR DELETE OR UPDATE ON public.segment_keys FOR EACH ROW WHEN (public.watches_moves()) EXECUTE FUNCTION public.journal_change('community');

CREATE TRIGGER journalled AFTER INSERT OR DELETE OR UPDATE ON public.segments FOR EACH ROW WHEN (public.watches_moves()) EXECUTE FUNCTION public.journal_change('community');

CREATE TRIGGER journalled AFTER INSERT OR DELETE OR UPDATE ON public.shared_authors FOR EACH ROW WHEN (public.watches_moves()) EXECUTE FUNCTION public.journal_change('community');

CREATE TRIGGER journalled AFTER INSERT OR DELETE OR UPDATE ON public.shared_feed_items FOR EACH ROW WHEN (public.watches_moves()) EXECUTE FUNCTION public.journal_change('community');

CREATE TRIGGER journalled AFTER INSERT OR DELETE OR UPDATE ON public.shared_feeds FOR EACH ROW WHEN (public.watches_moves()) EXECUTE FUNCTION public.journal_change('community');

CREATE TRIGGER journalled AFTER INSERT OR DELETE OR UPDATE ON public.spent_tokens FOR EACH ROW WHEN (public.watches_moves()) EXECUTE FUNCTION public.journal_change('community');

CREATE TRIGGER journalled AFTER INSERT OR DELETE OR UPDATE ON public.sync_cursors FOR EACH ROW WHEN (public.watches_moves()) EXECUTE FUNCTION public.journal_change('community');

CREATE TRIGGER journalled AFTER INSERT OR DELETE OR UPDATE ON public.tombstones FOR EACH ROW WHEN (public.watches_moves()) EXECUTE FUNCTION public.journal_change('community');

CREATE TRIGGER journalled AFTER INSERT OR DELETE OR UPDATE ON public.trust_lists FOR EACH ROW WHEN (public.watches_moves()) EXECUTE FUNCTION public.journal_change('community');

CREATE TRIGGER journalled AFTER INSERT OR DELETE OR UPDATE ON public.unowned_objects FOR EACH ROW WHEN (public.watches_moves()) EXECUTE FUNCTION public.journal_change('community');

CREATE TRIGGER journalled AFTER INSERT OR DELETE OR UPDATE ON public.upload_totals FOR EACH ROW WHEN (public.watches_moves()) EXECUTE FUNCTION public.journal_change('community');

CREATE TRIGGER journalled AFTER INSERT OR DELETE OR UPDATE ON public.uploads FOR EACH ROW WHEN (public.watches_moves()) EXECUTE FUNCTION public.journal_change('community');

CREATE TRIGGER journalled AFTER INSERT OR DELETE OR UPDATE ON public.usage_spans FOR EACH ROW WHEN (public.watches_moves()) EXECUTE FUNCTION public.journal_change('community');

CREATE TRIGGER journalled AFTER INSERT OR DELETE OR UPDATE ON public.usage_totals FOR EACH ROW WHEN (public.watches_moves()) EXECUTE FUNCTION public.journal_change('community');

CREATE TRIGGER journalled AFTER INSERT OR DELETE OR UPDATE ON public.versions FOR EACH ROW WHEN (public.watches_moves()) EXECUTE FUNCTION public.journal_change('community');

CREATE TRIGGER journalled AFTER INSERT OR DELETE OR UPDATE ON public.wallets FOR EACH ROW WHEN (public.watches_moves()) EXECUTE FUNCTION public.journal_change('community');

CREATE TRIGGER journalled AFTER INSERT OR DELETE OR UPDATE ON public.workflow_runs FOR EACH ROW WHEN (public.watches_moves()) EXECUTE FUNCTION public.journal_change('community');

CREATE TRIGGER journalled AFTER INSERT OR DELETE OR UPDATE ON public.workflow_secrets FOR EACH ROW WHEN (public.watches_moves()) EXECUTE FUNCTION public.journal_change('workflow');

CREATE TRIGGER journalled AFTER INSERT OR DELETE OR UPDATE ON public.workflow_versions FOR EACH ROW WHEN (public.watches_moves()) EXECUTE FUNCTION public.journal_change('workflow');

CREATE TRIGGER journalled AFTER INSERT OR DELETE OR UPDATE ON public.workflows FOR EACH ROW WHEN (public.watches_moves()) EXECUTE FUNCTION public.journal_change('community');

CREATE TRIGGER leased BEFORE UPDATE OF seq, epoch ON public.heads FOR EACH ROW WHEN (((old.leased_to IS NOT NULL) AND ((new.epoch <> old.epoch) OR (strpos(COALESCE(current_setting('meridian.lease'::text, true), ''::text), old.leased_to) = 0)))) EXECUTE FUNCTION public.end_read_lease();

CREATE TRIGGER mirrored AFTER INSERT OR DELETE ON public.hosts FOR EACH ROW EXECUTE FUNCTION public.mirror_host();

CREATE TRIGGER purged AFTER DELETE ON public.communities FOR EACH ROW EXECUTE FUNCTION public.note_purged_community();

CREATE TRIGGER raised BEFORE UPDATE OF epoch ON public.heads FOR EACH ROW WHEN ((new.epoch > old.epoch)) EXECUTE FUNCTION public.skip_lost_epochs();

CREATE TRIGGER revived BEFORE UPDATE OF state ON public.communities FOR EACH ROW WHEN (((new.state <> old.state) AND (new.state = ANY (ARRAY['active'::text, 'suspended'::text])))) EXECUTE FUNCTION public.refuse_revival();

CREATE TRIGGER spared BEFORE INSERT ON public.purged_communities FOR EACH ROW EXECUTE FUNCTION public.spare_objects();

CREATE TRIGGER unlogged AFTER DELETE ON public.events FOR EACH ROW WHEN (public.watches_moves()) EXECUTE FUNCTION public.journal_change('seq');

ALTER TABLE ONLY public.archive_keys
    ADD CONSTRAINT archive_keys_community_fkey FOREIGN KEY (community) REFERENCES public.communities(id) ON DELETE CASCADE;

ALTER TABLE ONLY public.archive_litter
    ADD CONSTRAINT archive_litter_community_fkey FOREIGN KEY (community) REFERENCES public.communities(id) ON DELETE CASCADE;

ALTER TABLE ONLY public.archives
    ADD CONSTRAINT archives_community_fkey FOREIGN KEY (community) REFERENCES public.communities(id) ON DELETE CASCADE;

ALTER TABLE ONLY public.arrivals
    ADD CONSTRAINT arrivals_community_fkey FOREIGN KEY (community) REFERENCES public.communities(id) ON DELETE CASCADE;

ALTER TABLE ONLY public.attachments
    ADD CONSTRAINT attachments_community_sha256_owner_fkey FOREIGN KEY (community, sha256, owner) REFERENCES public.uploads(community, sha256, owner) ON DELETE CASCADE;

ALTER TABLE ONLY public.audit_unsigned
    ADD CONSTRAINT audit_unsigned_community_fkey FOREIGN KEY (community) REFERENCES public.communities(id) ON DELETE CASCADE;

ALTER TABLE ONLY public.barred_events
    ADD CONSTRAINT barred_events_community_fkey FOREIGN KEY (community) REFERENCES public.communities(id) ON DELETE CASCADE;

ALTER TABLE ONLY public.channel_events
    ADD CONSTRAINT channel_events_community_fkey FOREIGN KEY (community) REFERENCES public.communities(id) ON DELETE CASCADE;

ALTER TABLE ONLY public.channels
    ADD CONSTRAINT channels_community_fkey FOREIGN KEY (community) REFERENCES public.communities(id) ON DELETE CASCADE;

ALTER TABLE ONLY public.commands
    ADD CONSTRAINT commands_community_fkey FOREIGN KEY (community) REFERENCES public.communities(id) ON DELETE CASCADE;

ALTER TABLE ONLY public.cursors
    ADD CONSTRAINT cursors_community_fkey FOREIGN KEY (community) REFERENCES public.communities(id) ON DELETE CASCADE;

ALTER TABLE ONLY public.git_litter
    ADD CONSTRAINT git_litter_community_fkey FOREIGN KEY (community) REFERENCES public.communities(id) ON DELETE CASCADE;

ALTER TABLE ONLY public.grants
    ADD CONSTRAINT grants_community_fkey FOREIGN KEY (community) REFERENCES public.communities(id) ON DELETE CASCADE;

ALTER TABLE ONLY public.heads
    ADD CONSTRAINT heads_community_fkey FOREIGN KEY (community) REFERENCES public.communities(id) ON DELETE CASCADE;

ALTER TABLE ONLY public.hosts
    ADD CONSTRAINT hosts_community_fkey FOREIGN KEY (community) REFERENCES public.communities(id) ON DELETE CASCADE;

ALTER TABLE ONLY public.inbox_items
    ADD CONSTRAINT inbox_items_community_fkey FOREIGN KEY (community) REFERENCES public.communities(id) ON DELETE CASCADE;

ALTER TABLE ONLY public.invoices
    ADD CONSTRAINT invoices_community_fkey FOREIGN KEY (community) REFERENCES public.communities(id) ON DELETE CASCADE;

ALTER TABLE ONLY public.jobs
    ADD CONSTRAINT jobs_community_fkey FOREIGN KEY (community) REFERENCES public.communities(id) ON DELETE CASCADE;

ALTER TABLE ONLY public.links
    ADD CONSTRAINT links_community_fkey FOREIGN KEY (community) REFERENCES public.communities(id) ON DELETE CASCADE;

ALTER TABLE ONLY public.live_grants
    ADD CONSTRAINT live_grants_community_fkey FOREIGN KEY (community) REFERENCES public.communities(id) ON DELETE CASCADE;

ALTER TABLE ONLY public.marks
    ADD CONSTRAINT marks_community_fkey FOREIGN KEY (community) REFERENCES public.communities(id) ON DELETE CASCADE;

ALTER TABLE ONLY public.pending_removals
    ADD CONSTRAINT pending_removals_community_fkey FOREIGN KEY (community) REFERENCES public.communities(id) ON DELETE CASCADE;

ALTER TABLE ONLY public.placements
    ADD CONSTRAINT placements_shard_fkey FOREIGN KEY (shard) REFERENCES public.shards(number);

ALTER TABLE ONLY public.publications
    ADD CONSTRAINT publications_community_fkey FOREIGN KEY (community) REFERENCES public.communities(id) ON DELETE CASCADE;

ALTER TABLE ONLY public.purges
    ADD CONSTRAINT purges_community_fkey FOREIGN KEY (community) REFERENCES public.communities(id) ON DELETE CASCADE;

ALTER TABLE ONLY public.push_leases
    ADD CONSTRAINT push_leases_community_fkey FOREIGN KEY (community) REFERENCES public.communities(id) ON DELETE CASCADE;

ALTER TABLE ONLY public.push_terms
    ADD CONSTRAINT push_terms_lease_fkey FOREIGN KEY (lease) REFERENCES public.push_leases(id) ON DELETE CASCADE;

ALTER TABLE ONLY public.read_marks
    ADD CONSTRAINT read_marks_community_fkey FOREIGN KEY (community) REFERENCES public.communities(id) ON DELETE CASCADE;

ALTER TABLE ONLY public.redactions
    ADD CONSTRAINT redactions_community_fkey FOREIGN KEY (community) REFERENCES public.communities(id) ON DELETE CASCADE;

ALTER TABLE ONLY public.repositories
    ADD CONSTRAINT repositories_community_fkey FOREIGN KEY (community) REFERENCES public.communities(id) ON DELETE CASCADE;

ALTER TABLE ONLY public.search_parts
    ADD CONSTRAINT search_parts_community_fkey FOREIGN KEY (community) REFERENCES public.communities(id) ON DELETE CASCADE;

ALTER TABLE ONLY public.seats
    ADD CONSTRAINT seats_community_fkey FOREIGN KEY (community) REFERENCES public.communities(id) ON DELETE CASCADE;

ALTER TABLE ONLY public.segment_keys
    ADD CONSTRAINT segment_keys_community_fkey FOREIGN KEY (community) REFERENCES public.communities(id) ON DELETE CASCADE;

ALTER TABLE ONLY public.segments
    ADD CONSTRAINT segments_community_fkey FOREIGN KEY (community) REFERENCES public.communities(id) ON DELETE CASCADE;

ALTER TABLE ONLY public.shared_authors
    ADD CONSTRAINT shared_authors_community_fkey FOREIGN KEY (community) REFERENCES public.communities(id) ON DELETE CASCADE;

ALTER TABLE ONLY public.shared_feed_items
    ADD CONSTRAINT shared_feed_items_community_fkey FOREIGN KEY (community) REFERENCES public.communities(id) ON DELETE CASCADE;

ALTER TABLE ONLY public.shared_feeds
    ADD CONSTRAINT shared_feeds_community_fkey FOREIGN KEY (community) REFERENCES public.communities(id) ON DELETE CASCADE;

ALTER TABLE ONLY public.sync_cursors
    ADD CONSTRAINT sync_cursors_community_fkey FOREIGN KEY (community) REFERENCES public.communities(id) ON DELETE CASCADE;

ALTER TABLE ONLY public.trust_lists
    ADD CONSTRAINT trust_lists_community_fkey FOREIGN KEY (community) REFERENCES public.communities(id) ON DELETE CASCADE;

ALTER TABLE ONLY public.unowned_objects
    ADD CONSTRAINT unowned_objects_community_fkey FOREIGN KEY (community) REFERENCES public.communities(id) ON DELETE CASCADE;

ALTER TABLE ONLY public.upload_totals
    ADD CONSTRAINT upload_totals_community_fkey FOREIGN KEY (community) REFERENCES public.communities(id) ON DELETE CASCADE;

ALTER TABLE ONLY public.uploads
    ADD CONSTRAINT uploads_community_fkey FOREIGN KEY (community) REFERENCES public.communities(id) ON DELETE CASCADE;

ALTER TABLE ONLY public.usage_spans
    ADD CONSTRAINT usage_spans_community_fkey FOREIGN KEY (community) REFERENCES public.communities(id) ON DELETE CASCADE;

ALTER TABLE ONLY public.usage_totals
    ADD CONSTRAINT usage_totals_community_fkey FOREIGN KEY (community) REFERENCES public.communities(id) ON DELETE CASCADE;

ALTER TABLE ONLY public.wallets
    ADD CONSTRAINT wallets_community_fkey FOREIGN KEY (community) REFERENCES public.communities(id) ON DELETE CASCADE;

ALTER TABLE ONLY public.workflow_runs
    ADD CONSTRAINT workflow_runs_workflow_fkey FOREIGN KEY (workflow) REFERENCES public.workflows(number) ON DELETE CASCADE;

ALTER TABLE ONLY public.workflow_secrets
    ADD CONSTRAINT workflow_secrets_workflow_fkey FOREIGN KEY (workflow) REFERENCES public.workflows(number) ON DELETE CASCADE;

ALTER TABLE ONLY public.workflow_versions
    ADD CONSTRAINT workflow_versions_workflow_fkey FOREIGN KEY (workflow) REFERENCES public.workflows(number) ON DELETE CASCADE;

ALTER TABLE ONLY public.workflows
    ADD CONSTRAINT workflows_community_fkey FOREIGN KEY (community) REFERENCES public.communities(id) ON DELETE CASCADE;

GRANT SELECT,INSERT ON TABLE public.acts TO meridian;

REVOKE ALL ON FUNCTION public.begin_timeline(used bigint) FROM PUBLIC;
GRANT ALL ON FUNCTION public.begin_timeline(used bigint) TO meridian;

GRANT SELECT,INSERT,DELETE ON TABLE public.events TO meridian;

REVOKE ALL ON FUNCTION public.detach_events(c integer, ids uuid[]) FROM PUBLIC;
GRANT ALL ON FUNCTION public.detach_events(c integer, ids uuid[]) TO meridian;

GRANT SELECT,INSERT,DELETE,UPDATE ON TABLE public.pending_removals TO meridian;

REVOKE ALL ON FUNCTION public.join_deployment(given uuid, shard integer) FROM PUBLIC;
GRANT ALL ON FUNCTION public.join_deployment(given uuid, shard integer) TO meridian;

REVOKE ALL ON FUNCTION public.journal_table(name text, owner text) FROM PUBLIC;

REVOKE ALL ON FUNCTION public.leave_shard(c integer, pause xid8) FROM PUBLIC;
GRANT ALL ON FUNCTION public.leave_shard(c integer, pause xid8) TO meridian;

REVOKE ALL ON FUNCTION public.purge_community(c integer, most integer) FROM PUBLIC;
GRANT ALL ON FUNCTION public.purge_community(c integer, most integer) TO meridian;

REVOKE ALL ON FUNCTION public.raise_ingest_seq(seq bigint) FROM PUBLIC;
GRANT ALL ON FUNCTION public.raise_ingest_seq(seq bigint) TO meridian;

REVOKE ALL ON FUNCTION public.redact(c integer, seqs bigint[], digests text[], cause text) FROM PUBLIC;
GRANT ALL ON FUNCTION public.redact(c integer, seqs bigint[], digests text[], cause text) TO meridian;

GRANT SELECT,INSERT,DELETE,UPDATE ON TABLE public.repositories TO meridian;

GRANT SELECT,INSERT,DELETE,UPDATE ON TABLE public.jobs TO meridian;

GRANT SELECT,INSERT,DELETE,UPDATE ON TABLE public.arrivals TO meridian;

GRANT SELECT,INSERT,DELETE,UPDATE ON TABLE public.moves TO meridian;

GRANT SELECT ON TABLE public.absent TO meridian;

GRANT SELECT,INSERT,DELETE,UPDATE ON TABLE public.archive_buckets TO meridian;

GRANT SELECT,INSERT,DELETE,UPDATE ON TABLE public.archive_keys TO meridian;

GRANT SELECT,INSERT,DELETE ON TABLE public.archive_litter TO meridian;

GRANT SELECT,INSERT,DELETE ON TABLE public.archived TO meridian;

GRANT SELECT,INSERT,UPDATE ON TABLE public.archives TO meridian;

GRANT SELECT,INSERT,DELETE,UPDATE ON TABLE public.attachments TO meridian;

GRANT SELECT,INSERT ON TABLE public.audit_entries TO meridian;

GRANT SELECT,INSERT ON TABLE public.audit_heads TO meridian;

GRANT SELECT,INSERT,DELETE,UPDATE ON TABLE public.audit_unsigned TO meridian;

GRANT SELECT,INSERT ON TABLE public.barred_events TO meridian;

GRANT SELECT,INSERT,DELETE ON TABLE public.channel_events TO meridian;

GRANT SELECT,INSERT ON TABLE public.channels TO meridian;

GRANT SELECT,INSERT ON TABLE public.commands TO meridian;

GRANT SELECT,INSERT,UPDATE ON TABLE public.communities TO meridian;

GRANT USAGE ON SEQUENCE public.communities_id_seq TO meridian;

GRANT SELECT ON TABLE public.consumer_tables TO meridian;

GRANT SELECT,INSERT,UPDATE ON TABLE public.cursors TO meridian;

GRANT SELECT,INSERT,DELETE,UPDATE ON TABLE public.erasures TO meridian;

GRANT SELECT ON TABLE public.generations TO meridian;

GRANT SELECT,INSERT,DELETE,UPDATE ON TABLE public.git_litter TO meridian;

GRANT SELECT,INSERT ON TABLE public.grants TO meridian;

GRANT SELECT,INSERT,UPDATE ON TABLE public.heads TO meridian;

GRANT SELECT,INSERT,DELETE,UPDATE ON TABLE public.hosting_tokens TO meridian;

GRANT SELECT,INSERT,DELETE ON TABLE public.hosts TO meridian;

GRANT SELECT,INSERT,DELETE ON TABLE public.inbox_items TO meridian;

GRANT USAGE ON SEQUENCE public.ingest_seq TO meridian;

GRANT SELECT,INSERT,DELETE,UPDATE ON TABLE public.invoices TO meridian;

GRANT SELECT ON TABLE public.journalled_tables TO meridian;

GRANT SELECT,INSERT,UPDATE ON TABLE public.leases TO meridian;

GRANT SELECT,INSERT,DELETE,UPDATE ON TABLE public.links TO meridian;

GRANT SELECT,INSERT,DELETE,UPDATE ON TABLE public.live_grants TO meridian;

GRANT SELECT,INSERT,DELETE,UPDATE ON TABLE public.push_leases TO meridian;

GRANT SELECT ON TABLE public.live_push_leases TO meridian;

GRANT SELECT,INSERT,DELETE,UPDATE ON TABLE public.workflows TO meridian;

GRANT SELECT ON TABLE public.live_workflows TO meridian;

GRANT SELECT,INSERT,DELETE,UPDATE ON TABLE public.marks TO meridian;

GRANT SELECT ON TABLE public.migrations TO meridian;

GRANT SELECT,INSERT,DELETE ON TABLE public.move_journal TO meridian;

GRANT SELECT,INSERT,DELETE,UPDATE ON TABLE public.placements TO meridian;

GRANT SELECT,INSERT,DELETE,UPDATE ON TABLE public.pods TO meridian;

GRANT SELECT,INSERT,DELETE ON TABLE public.postings TO meridian;

GRANT SELECT,INSERT,UPDATE ON TABLE public.publications TO meridian;

GRANT SELECT,DELETE,UPDATE ON TABLE public.purged_communities TO meridian;

GRANT SELECT ON TABLE public.purges TO meridian;

GRANT USAGE ON SEQUENCE public.push_leases_id_seq TO meridian;

GRANT SELECT,INSERT,DELETE ON TABLE public.push_terms TO meridian;

GRANT SELECT,INSERT,DELETE,UPDATE ON TABLE public.read_marks TO meridian;

GRANT SELECT,INSERT ON TABLE public.redactions TO meridian;

GRANT SELECT,INSERT,DELETE,UPDATE ON TABLE public.registrations TO meridian;

GRANT SELECT,INSERT,DELETE,UPDATE ON TABLE public.routes TO meridian;

GRANT SELECT,INSERT,DELETE ON TABLE public.search_documents TO meridian;

GRANT SELECT,INSERT,DELETE ON TABLE public.search_pages TO meridian;

GRANT SELECT,INSERT,DELETE,UPDATE ON TABLE public.search_parts TO meridian;

GRANT SELECT,INSERT,DELETE,UPDATE ON TABLE public.seats TO meridian;

GRANT SELECT,INSERT,DELETE ON TABLE public.segment_keys TO meridian;

GRANT SELECT,INSERT,DELETE,UPDATE ON TABLE public.segments TO meridian;

GRANT SELECT ON TABLE public.shard_identity TO meridian;

GRANT SELECT,INSERT,UPDATE ON TABLE public.shards TO meridian;

GRANT SELECT,INSERT,DELETE,UPDATE ON TABLE public.shared_authors TO meridian;

GRANT SELECT,INSERT,DELETE,UPDATE ON TABLE public.shared_feed_items TO meridian;

GRANT SELECT,INSERT,DELETE,UPDATE ON TABLE public.shared_feeds TO meridian;

GRANT SELECT,INSERT,DELETE ON TABLE public.spent_tokens TO meridian;

GRANT SELECT ON TABLE public.stored TO meridian;

GRANT SELECT,INSERT,UPDATE ON TABLE public.sync_cursors TO meridian;

GRANT SELECT ON TABLE public.timeline TO meridian;

GRANT UPDATE(reconciled) ON TABLE public.timeline TO meridian;

GRANT SELECT,INSERT,UPDATE ON TABLE public.tombstones TO meridian;

GRANT SELECT,INSERT,DELETE ON TABLE public.trust_lists TO meridian;

GRANT SELECT,INSERT,DELETE,UPDATE ON TABLE public.unowned_objects TO meridian;

GRANT SELECT,INSERT,DELETE,UPDATE ON TABLE public.upload_totals TO meridian;

GRANT SELECT,INSERT,DELETE,UPDATE ON TABLE public.uploads TO meridian;

GRANT SELECT,INSERT,UPDATE ON TABLE public.usage_spans TO meridian;

GRANT SELECT,INSERT,UPDATE ON TABLE public.usage_totals TO meridian;

GRANT SELECT,INSERT,UPDATE ON TABLE public.versions TO meridian;

GRANT SELECT,INSERT,DELETE,UPDATE ON TABLE public.wallets TO meridian;

GRANT SELECT,INSERT,DELETE,UPDATE ON TABLE public.workflow_runs TO meridian;

GRANT SELECT,INSERT,DELETE,UPDATE ON TABLE public.workflow_secrets TO meridian;

GRANT SELECT,INSERT,DELETE,UPDATE ON TABLE public.workflow_versions TO meridian;

GRANT USAGE ON SEQUENCE public.workflows_number_seq TO meridian;
