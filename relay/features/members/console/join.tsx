import type { JSX } from 'preact';
import { ownerInCode } from '../../../../schema/invite-code.ts';
import { npubOf } from '../../../../schema/keys.ts';
import { information, refresh, standing } from '../../../console/app/client/community.ts';
import { manage, signed } from '../../../console/app/client/http.ts';
import { redirect, route } from '../../../console/app/client/router.ts';
import { Page } from '../../../console/app/ui/page.tsx';
import { WithKey } from '../../../console/app/visitor/sign-in.tsx';

interface Offer {
  title: string;
  lead: string;
  submit: string;
  take(code: string): Promise<unknown>;
}

/** A link with a code, which is spent only when its opener says with which key. */
function Redeem({ title, lead, submit, take }: Offer): JSX.Element {
  const accept = async (): Promise<void> => {
    await take(route.value.args[0] ?? '');
    await refresh();
    redirect('#/channels');
  };
  return (
    <Page title={title} lead={lead} layout="narrow">
      <WithKey submit={submit} onSubmit={accept} />
    </Page>
  );
}

async function claim(code: string): Promise<void> {
  if (standing.peek()?.ban) throw new Error('This key is banned here, and an invite does not lift that.');
  const { status } = await signed<{ status: string }>('POST', '/api/invites/claim', { code });
  if (status === 'already_member') throw new Error('You are a member already, and this invite adds nothing to that.');
}

export function Invite(): JSX.Element {
  const owner = ownerInCode(route.value.args[0] ?? '');
  const asAgent = owner && {
    title: 'This invite is for a program',
    lead: `It makes your key an agent of ${npubOf(owner)}, who can then edit the messages that it writes.`,
    submit: 'Make this key their agent',
  };
  return (
    <Redeem
      title={`Join ${information.value?.name}`}
      lead={information.value?.description ?? 'You have been invited.'}
      submit="Accept the invite"
      {...asAgent}
      take={claim}
    />
  );
}

export function Claim(): JSX.Element {
  return (
    <Redeem
      title="Your relay is running"
      lead="Choose the key that will own this community. The link works once."
      submit="Become the owner"
      take={(code) => manage('claimowner', code)}
    />
  );
}
