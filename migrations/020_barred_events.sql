-- Events that an import's source had deleted. A tombstone cannot keep them out, since their authors are not known.
create table barred_events (
  community integer not null references communities on delete cascade,
  event_id bytea not null,
  primary key (community, event_id)
);
select journal_table('barred_events');
grant select, insert on barred_events to :runtime;

-- Erases these events and keeps them out. With `after`, it erases only those that were imported above that number, and
-- `spared` counts the others that are here.
create function bar_events(
  c integer, ids uuid[], hexes text[], after bigint, out erased integer, out spared integer
) language plpgsql
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_hashjoin = off set enable_mergejoin = off
as $$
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

-- It keeps barred events out, at the cost of one look a batch where there are none.
create or replace function put_events(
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
