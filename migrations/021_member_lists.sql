-- Whether a seat's kind 48101 is stored. A pod that does not know the column stores that by itself.
alter table seats add column announced boolean not null default true;

-- For how many events in a row a workflow's filter has run out of time.
alter table workflows add column timeouts integer not null default 0;

-- A large scope's signed list is partial, so it cannot show who came and went. `moved` has the keys that may have since
-- the scope was last published, each with the latest such epoch, and `shown_at` is when epoch `done` began.
alter table publications add column moved jsonb not null default '{}', add column shown_at timestamptz;

-- Begins a new epoch, and marks the scopes that it outdates with the keys that it touches there. `after` is the
-- watermark from before the change.
create or replace function raise_epoch(c integer, after bigint default null) returns bigint language plpgsql
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_hashjoin = off set enable_mergejoin = off
as $$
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

-- Wherever a list may have more members than one event takes, the state is signed again.
update publications set done = wanted - 1
where done >= wanted and community in (
  select id from communities where exists (select from grants where community = id order by seq offset 2000));
