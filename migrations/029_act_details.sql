-- An act also records what it was about: the fields that changed, or the key and the channel that a mark concerns.

create or replace function put_change(c integer, decided_in bigint, actor text, command bytea, what jsonb, quiet boolean)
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
