-- Purged communities whose objects are still to be deleted. That is done twice, for uploads that were under way.
create table purged_communities (
  id integer primary key,
  self text not null,
  due timestamptz not null default now(),
  swept boolean not null default false
);

create function note_purged_community() returns trigger language plpgsql as $$
begin
  insert into purged_communities (id, self) values (old.id, old.self);
  return null;
end $$;
create trigger purged after delete on communities for each row execute function note_purged_community();

grant select, update, delete on purged_communities to :runtime;

-- One key's copy of a blob.
create table uploads (
  community integer not null references communities on delete cascade,
  sha256 text collate "C" not null,
  owner text collate "C" not null,
  object text not null,
  size bigint not null,
  charge bigint not null,
  type text not null,
  extension text not null,
  dim text,
  thumb_size integer,
  secret text not null,
  open boolean not null,
  -- Of all its attachments, also those whose events are gone.
  audiences integer[] not null default '{}',
  uploaded timestamptz not null default clock_timestamp(),
  primary key (community, sha256, owner)
);
create index uploads_by_owner on uploads (community, owner, uploaded, sha256);

-- The events in which an upload's owner has posted it, by their numbers. Each shares it for as long as it is stored.
create table attachments (
  community integer not null,
  sha256 text collate "C" not null,
  owner text collate "C" not null,
  audience integer not null,
  -- The event is its owner's profile.
  portrait boolean not null,
  seq bigint not null,
  primary key (community, sha256, owner, audience, portrait, seq),
  foreign key (community, sha256, owner) references uploads on delete cascade
);

-- The sum of each key's charges, and under '' the community's.
create table upload_totals (
  community integer not null references communities on delete cascade,
  owner text collate "C" not null,
  bytes bigint not null,
  primary key (community, owner)
);

-- Objects that no upload owns. One is listed here before it is written, so no failure can leave it unknown.
create table unowned_objects (
  community integer not null references communities on delete cascade,
  object text not null,
  due timestamptz not null,
  -- Once a collector has taken it, no upload can.
  taken boolean not null default false,
  primary key (community, object)
);
create index unowned_objects_by_due on unowned_objects (due);

-- Why an upload of this charge cannot be added: 'banned', 'held' (the key has it), 'key' or 'community' (a quota).
create function upload_obstacle(c integer, hash text, who text, charge bigint, key_quota bigint, quota bigint)
returns text language sql stable as $$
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

-- Makes a written object an upload, or returns the obstacle. The community's lock orders it with bans and removals.
create function put_upload(c integer, decided_in bigint, given jsonb, key_quota bigint, quota bigint)
returns text language plpgsql as $$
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

-- Removes the uploads of a hash, of a key, or of both, and leaves their objects to be collected. Returns how many.
create function drop_uploads(c integer, hash text, who text, before timestamptz default 'infinity')
returns integer language plpgsql set plan_cache_mode = force_custom_plan as $$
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

-- Gives uploads the audiences of the events in which their owners have just posted them.
create function attach_uploads(c integer, ids uuid[], hashes text[], owners text[], circles integer[], kinds integer[])
returns void language plpgsql
set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_hashjoin = off set enable_mergejoin = off
as $$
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

grant select, insert, update, delete on uploads, attachments, upload_totals, unowned_objects to :runtime;
