import type { JSX } from 'preact';
import { Kind } from '../../../../schema/kinds.ts';
import { Requests } from '../../../console/app/channel/requests.tsx';
import { nameIn } from '../../../console/app/client/channels.ts';
import { manage, publish, type Result } from '../../../console/app/client/http.ts';
import { nameOf } from '../../../console/app/client/profiles.ts';
import { href } from '../../../console/app/client/router.ts';
import { Person } from '../../../console/app/ui/data.tsx';
import { Ask, Button, Check, type Values } from '../../../console/app/ui/forms.tsx';
import { Listing, Reason, useCurrent } from '../../../console/app/ui/listing.tsx';
import { Page } from '../../../console/app/ui/page.tsx';
import type { Report } from '../reports.ts';
import { PenaltyFields, penalize } from './ban.tsx';

type Case = Report & { readonly message?: Result<'listreported'>[number] };

const AT_ONCE = 100;

async function listCases(): Promise<{ cases: Case[]; waiting: number }> {
  const all = await manage('listeventsneedingmoderation');
  const reports = all.slice(0, AT_ONCE);
  const messages =
    reports.length > 0
      ? await manage(
          'listreported',
          reports.map(({ report }) => report),
        )
      : [];
  const cases = reports.map((each) => ({ ...each, message: messages.find(({ report }) => report === each.report) }));
  return { cases, waiting: all.length };
}

function Reported({ of: { id, pubkey, blobs, message } }: { of: Case }): JSX.Element {
  if (blobs) return <code>File {id.slice(0, 16)}…</code>;
  if (id === pubkey) return <Person of={id} />;
  if (!message) {
    return (
      <span class="muted">
        A post that is gone, or that is private and was not shared with moderators.
        {pubkey && ` The reporter says that ${nameOf(pubkey)} wrote it.`}
      </span>
    );
  }
  const { author, channel, texts } = message;
  return (
    <>
      <Person of={author} />
      <blockquote dir="auto" class="wrapped">
        {texts.at(-1)}
      </blockquote>
      {texts.length > 1 && (
        <details>
          <summary>Before it was edited</summary>
          {texts.slice(0, -1).map((text, i) => (
            <blockquote key={i} dir="auto" class="wrapped">
              {text}
            </blockquote>
          ))}
        </details>
      )}
      {channel && <a href={href(['channels', channel], { at: id })}>In {nameIn(channel)}</a>}
    </>
  );
}

/** Each decision closes the report, so all of them are taken at once. */
function Decide({ of, done }: { of: Case; done(): void }): JSX.Element {
  const { id, pubkey, blobs, message, report, reason } = of;
  // The reporter chooses the `p` tag, so a message's author is taken from the message where there is one.
  const accused = message?.author ?? pubkey;
  const dismiss = (): Promise<unknown> => publish({ kind: Kind.resolveReport, tags: [['report', report]] });
  const decide = async (values: Values): Promise<void> => {
    if (!values.erase && !values.penalty) throw new Error('Choose what to do, or dismiss the report.');
    // The penalty is first, so that one that is refused leaves the report open.
    if (accused) await penalize(accused, values);
    if (values.erase) await manage(blobs ? 'banblob' : 'banevent', id, values.reason);
    else if (id !== accused) await dismiss();
    done();
  };
  const who = accused && `${nameOf(accused)}${message || id === accused ? '' : ', whom the reporter names'}`;
  return (
    <>
      <Button onClick={() => dismiss().then(done)}>Dismiss</Button>
      <Ask button="Act on it" title="Act on this report" submit="Do it" tone="danger" onSubmit={decide}>
        {id !== pubkey && <Check label={`Erase the ${blobs ? 'file' : 'post'} for good`} name="erase" initial />}
        {who && (
          <PenaltyFields
            label={`For ${who}`}
            none={id === pubkey ? undefined : 'Nothing'}
            reason={reason.slice(0, 1000)}
          />
        )}
      </Ask>
    </>
  );
}

function Reports(): JSX.Element {
  const loaded = useCurrent(listCases);
  const { cases, waiting = 0 } = loaded.value ?? {};
  return (
    <Listing
      title="Reports"
      lead={waiting > AT_ONCE ? `These are the oldest ${AT_ONCE} of ${waiting}.` : undefined}
      of={{ ...loaded, value: cases }}
      none="No open reports"
      keyOf={({ report }) => report}
      columns={{
        Reported: (each) => <Reported of={each} />,
        Reason: ({ reason }) => <Reason text={reason.slice(0, 2000)} />,
        By: ({ reporter }) => <Person of={reporter} />,
        Actions: (each) => <Decide of={each} done={loaded.reload} />,
      }}
    />
  );
}

export function Queue(): JSX.Element {
  return (
    <Page title="Moderation" lead="What waits for a decision, oldest first.">
      <Requests />
      <Reports />
    </Page>
  );
}
