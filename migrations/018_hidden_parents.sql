-- A channel's signed state must not name a hidden parent, so that of every subgroup is checked again.
update publications set done = wanted - 1
where done >= wanted and (community, scope) in (select community, number from channels where state like '%"parent":%');
