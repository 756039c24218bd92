import type { JSX } from 'preact';
import { useState } from 'preact/hooks';
import { createChannel } from '../../../client/channels.ts';
import { type Channel, useChannels } from '../client/channels.ts';
import { may, mode, myRole, refresh } from '../client/community.ts';
import { client } from '../client/http.ts';
import { fold } from '../client/people.ts';
import { go, href } from '../client/router.ts';
import { me } from '../client/session.ts';
import { Ask, Field, Form, isBlank, type Values } from '../ui/forms.tsx';
import { Card } from '../ui/page.tsx';
import { FLAGS_OF, meaningOf, OPENNESS, type Openness } from './readers.ts';

export const LONGEST_NAME = 80;

export const mayCreate = (): boolean => may('create-channel') || (!!me.value && mode.value === 'open' && !myRole.value);

/** The relay cannot refuse a name that is taken, since that would give a hidden channel away. */
export function readName(typed: string, others: readonly Channel[] = []): string {
  const name = typed.replace(/^#+\s*/, '');
  if (isBlank(name)) throw new Error('A channel needs a name.');
  if (others.some((other) => fold(other.name) === fold(name))) throw new Error(`There is a #${name} already.`);
  return name;
}

export function OpennessField({ initial = 'public' }: { initial?: Openness }): JSX.Element {
  const [chosen, choose] = useState<string>();
  const hint = meaningOf((chosen as Openness | undefined) ?? initial);
  return (
    <Field label="Who can read it" name="openness" options={OPENNESS} initial={initial} hint={hint} onChoose={choose} />
  );
}

async function create({ name, about, openness }: Values, others: Channel[] | undefined): Promise<void> {
  const id = await createChannel(client, {
    name: readName(name, others),
    about,
    flags: FLAGS_OF[openness as Openness],
  });
  await refresh();
  go(href(['channels', id]));
}

function Fields({ name }: { name?: string }): JSX.Element {
  return (
    <>
      <Field label="Name" name="name" initial={name} maxLength={LONGEST_NAME} required />
      <Field label="What is it for?" name="about" />
      <OpennessField />
    </>
  );
}

export function NewChannel(): JSX.Element {
  const channels = useChannels().value;
  return (
    <Ask button="New channel" submit="Create the channel" onSubmit={(values) => create(values, channels)}>
      <Fields />
    </Ask>
  );
}

export function FirstChannel(): JSX.Element {
  return (
    <Card title="Create the first channel" lead="Any NIP-29 client can join it too.">
      <Form submit="Create the channel" onSubmit={(values) => create(values, [])}>
        <Fields name="general" />
      </Form>
    </Card>
  );
}
