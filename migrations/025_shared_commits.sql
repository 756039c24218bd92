-- Several communities may commit in one transaction, so `meridian.lease` may name several leases.
drop trigger leased on heads;
create trigger leased before update of seq, epoch on heads for each row
when (old.leased_to is not null
  and (new.epoch <> old.epoch or strpos(coalesce(current_setting('meridian.lease', true), ''), old.leased_to) = 0))
execute function end_read_lease();

-- `claim`, for communities that share a transaction. None may keep the others waiting or make them fail, so one that
-- is locked, leased to others, being moved or out of date is passed over, and has null for its watermark.
create function claim_free(cs integer[], decided_in bigint[]) returns bigint[] language plpgsql
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off
as $$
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

-- `put_events` for the distinct communities `cs`, or unless `shared`, for one, whose lock it waits for. `owners` has each
-- event's place in `cs`, and `time_keys`, `kind_keys` and `author_keys` have places in `keys`. `term_lists` is an array literal
-- for each event, with spaces between them.
-- `watermarks` has that of each community that was not passed over, and `erased_from` the
-- place in `cs` of each of `erased`.
create function put_events_of(cs integer[], decided_in bigint[], shared boolean, owners integer[], keys uuid[],
  time_keys integer[], kind_keys integer[], author_keys integer[], ids uuid[], kinds integer[], ranks bigint[], cards bytea,
  term_lists text, lines text, addresses uuid[], keepers uuid[], expiries bigint[], is_import boolean,
  out previous bigint[], out watermarks bigint[], out outcomes bigint[], out erased bigint[], out erased_from integer[])
language plpgsql
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off
set enable_hashjoin = off set enable_mergejoin = off
as $$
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
