-- The links that a community's pods keep up. One with a `channel` is this community's side of a shared channel.
create table links (
  community integer not null references communities on delete cascade,
  id text collate "C" not null,
  url text not null,
  direction text not null,
  -- Both are JSON.
  filter text not null,
  gated text not null,
  -- The owner, or the operator, by whose right it runs.
  author text not null,
  state text not null,
  created timestamptz not null default now(),
  -- The log up to this number holds no loss of history that it has yet to heed.
  checked bigint not null,

  -- A channel's number, and whether it was `offered` or `accepted` here.
  channel integer,
  side text,
  -- Whether the side that accepted may pass the channel on.
  onward boolean not null default false,
  -- The key that holds the peer's grant, once both sides have agreed, and when that grant is to end.
  peer_key text,
  until timestamptz,

  -- When it was last known to be in step, and how long that check took.
  synced timestamptz,
  lag_ms integer not null default 0,
  received bigint not null default 0,
  sent bigint not null default 0,
  -- Connections in a row that failed before they had caught up.
  failures integer not null default 0,
  error text,
  error_at timestamptz,
  primary key (community, id)
);

-- The people whose events reached a shared channel through a peer, with the names that they have there.
create table shared_authors (
  community integer not null references communities on delete cascade,
  channel integer not null,
  pubkey text collate "C" not null,
  peer text not null,
  -- What they had here up to this number of the log did not come through that peer.
  since bigint not null,
  name text,
  primary key (community, channel, pubkey)
);

grant select, insert, update, delete on links, shared_authors to :runtime;
select journal_table('links'), journal_table('shared_authors');

create function erase_shared_authors(c integer, removals pending_removals[], grace integer) returns boolean
language plpgsql as $$
declare
  keys text[] := array(select target from unnest(removals) where type = 'author');
  scopes integer[] := array(select target::integer from unnest(removals) where type = 'channel');
begin
  if cardinality(keys) + cardinality(scopes) > 0 then
    delete from shared_authors where community = c and (pubkey = any (keys) or channel = any (scopes));
  end if;
  return false;
end $$;

-- A backup may be older than the end of a share, so a restore marks every share as `restored`. Their peers' grants are
-- removed in the transaction that brings the copy up, which is the first that can write to its log.
create function end_restored_shares() returns trigger language plpgsql as $$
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

create trigger end_restored_shares after update of state on communities
for each row when (old.state = 'deleted' and new.state = 'active') execute function end_restored_shares();
