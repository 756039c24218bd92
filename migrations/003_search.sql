-- A community's searchable events are cut into parts, in the order of the log. A part is an inverted index that never
-- changes: small ones are merged into a new one, and one with erased events is written again without them.
create table search_parts (
  id bigint generated always as identity,
  community integer not null references communities on delete cascade,
  documents integer not null,
  weight integer not null,
  -- Bounds on the numbers and the ranks of its documents.
  first bigint not null,
  last bigint not null,
  bottom bigint not null,
  top bigint not null,
  -- The numbers of the events that were erased after it was written, and when the first of them was.
  erased bigint[] not null default '{}',
  stale timestamptz,
  primary key (community, id)
);
create index search_parts_stale on search_parts (stale) where stale is not null;

-- A part's terms from `low` to `high`, with the documents that have each and their places in those.
create table search_pages (
  part bigint not null,
  community integer not null,
  low bytea not null,
  high bytea not null,
  terms bytea not null,
  places bytea not null,
  primary key (community, part, high)
) with (autovacuum_vacuum_scale_factor = 0.01);
alter table search_pages
  alter terms set storage external, alter places set storage external, alter low set storage plain,
  alter high set storage plain, alter terms set statistics 0, alter places set statistics 0,
  alter low set statistics 0, alter high set statistics 0;

-- The rank, number and length of each of a part's documents, all of one width.
create table search_documents (
  part bigint not null,
  community integer not null,
  page integer not null,
  records bytea not null,
  primary key (community, part, page)
) with (autovacuum_vacuum_scale_factor = 0.01);
alter table search_documents alter records set storage plain, alter records set statistics 0;

insert into consumer_tables values ('search_documents', 'search'), ('search_pages', 'search'), ('search_parts', 'search');

-- For each part and each range of terms, in hex, the pages that may have one of them.
create function search_terms(c integer, parts bigint[], lows text[], highs text[], placed boolean)
returns table (part bigint, span integer, terms bytea, places bytea) language plpgsql stable
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off
as $$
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

-- Runs of records, end to end, for those of the parts that are still there. `ends` says which runs are whose. No part
-- is there once a rebuild has begun, since its rows go in any order.
create function search_records(c integer, parts bigint[], ends integer[], pages integer[], starts integer[], sizes integer[])
returns table (part bigint, erased json, records bytea) language plpgsql stable
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off
as $$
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

-- Deletes a part, and returns all that it held: its records in a first row, and then its pages in order.
create function search_take(c integer, taken bigint)
returns table (erased json, records bytea, terms bytea, places bytea) language plpgsql
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off
as $$
begin
  return query
  with p as (delete from search_parts where community = c and id = taken returning *),
    d as (delete from search_documents where community = c and part = taken returning *)
  select to_json(p.erased), (select string_agg(d.records, '' order by page) from d), null::bytea, null::bytea from p;
  return query
  with g as (delete from search_pages where community = c and part = taken returning *)
  select null::json, null::bytea, g.terms, g.places from g order by high;
end $$;

-- For the store, which has the last word on candidates: the rank and card of each event that is still there, in order.
create function read_cards(c integer, seqs bigint[]) returns bytea language plpgsql stable
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off
as $$
begin
  return (
    select coalesce(string_agg((select int8send(rank) || card from stored where community = c and seq = q.seq limit 1), ''), '')
    from (select unnest(seqs) seq) q);
end $$;

grant select, insert, update, delete on search_parts to :runtime;
grant select, insert, delete on search_pages, search_documents to :runtime;
