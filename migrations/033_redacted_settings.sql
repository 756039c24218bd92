-- A community's banner, terms and privacy policy are texts that an admin chose, so they too go when that admin vanishes.
create or replace function without_texts(detail jsonb) returns jsonb language sql immutable as $$
  select case when jsonb_typeof(detail -> 'settings') = 'object'
    then jsonb_set(detail, '{settings}', (detail -> 'settings')
      - '{name,description,icon,contact,banner,termsOfService,privacyPolicy}'::text[])
    else detail end - 'workflow'
$$;
