import type { JSX } from 'preact';
import type { Mode } from '../../../../schema/community.ts';
import type { Information } from '../../../client/http.ts';
import { information, mode, myRole, standing } from '../client/community.ts';
import { ADDRESS } from '../client/http.ts';
import { go, href } from '../client/router.ts';
import { me } from '../client/session.ts';
import { Copy, Qr } from '../ui/data.tsx';
import { Field, Form } from '../ui/forms.tsx';
import { Badge, Card, Page } from '../ui/page.tsx';
import { Contact, obstacle } from './standing.tsx';

export const MODE_WORDS: Record<Mode, { label: string; meaning: string }> = {
  open: {
    label: 'Open',
    meaning: 'Anyone can read and post here. An invite adds uploads, repositories and workflows.',
  },
  curated: { label: 'Curated', meaning: 'Anyone can read here. To post, you need an invite.' },
  members: { label: 'Members only', meaning: 'Only members can read and post here. To join, you need an invite.' },
};

export const MODE_OPTIONS = Object.entries(MODE_WORDS).map(([mode, { label }]) => [mode, label] as const);

function openInvite({ invite }: Record<string, string>): void {
  go(href(['invite', /invite[=/]([\w-]+)/.exec(invite)?.[1] ?? invite]));
}

function Joining(): JSX.Element {
  if (myRole.value) {
    return (
      <Card title="You are in" lead={`Your role here is ${myRole.value}.`}>
        <a class="button primary" href="#/channels">
          Go to the channels
        </a>
      </Card>
    );
  }
  return (
    <Card title="How to join" lead={MODE_WORDS[mode.value].meaning}>
      {me.value && mode.value === 'members' && <p>The key that you are signed in with is not a member.</p>}
      {!me.value && (
        <a class="button primary" href="#/signin">
          {mode.value === 'open' ? 'Sign in, or try it with a new key' : 'Sign in as a member'}
        </a>
      )}
      <Form submit="Open the invite" tone="plain" onSubmit={openInvite}>
        <Field label="Invite link or code" name="invite" required />
      </Form>
      <Contact lead="For an invite, ask" />
    </Card>
  );
}

export function Home(): JSX.Element {
  const { name, description, version, supported_nips } = information.value as Information;
  return (
    <Page
      title={name}
      lead={description ?? 'A community on Nostr.'}
      actions={<Badge>{MODE_WORDS[mode.value].label}</Badge>}
    >
      <div class="columns">
        {obstacle()}
        {!standing.value?.ban && !standing.value?.expired?.signIn && <Joining />}
        <Card title="Address" lead="Add it to any Nostr client as a relay, or scan it.">
          <Copy label="Relay address" text={ADDRESS} />
          <Qr text={ADDRESS} />
        </Card>
      </div>
      <small>
        Meridian {version} · NIPs {supported_nips.join(', ')}
      </small>
    </Page>
  );
}
