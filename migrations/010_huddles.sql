-- Who is in each audio room. A seat whose pod has stopped renewing it is taken away by any other.
create table seats (
  id bigint primary key generated always as identity,
  community integer not null references communities on delete cascade,
  scope integer not null,
  peer_index smallint not null,
  version smallint not null,
  pubkey text not null,
  seen timestamptz not null default now(),
  unique (community, scope, peer_index)
);

-- Frees a seat, or fails as stale unless it is there and `last` says whether it is the room's only one.
create function free_seat(c integer, room integer, seat bigint, last boolean) returns void language plpgsql as $$
begin
  delete from seats where id = seat;
  if not found or last = exists (select from seats where community = c and scope = room) then
    raise exception 'the roster has changed' using errcode = 'MR001';
  end if;
end $$;

grant select, insert, update, delete on seats to :runtime;
