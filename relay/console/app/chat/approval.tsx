import type { JSX } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import { type NostrEvent, tagValue } from '../../../../schema/event.ts';
import { Kind } from '../../../../schema/kinds.ts';
import { type Approval, answerOf, type Decision, outcomeOf } from '../../../client/approvals.ts';
import { client } from '../client/http.ts';
import { nameOf } from '../client/profiles.ts';
import { me } from '../client/session.ts';
import { Time } from '../ui/data.tsx';
import { Button } from '../ui/forms.tsx';
import { Badge } from '../ui/page.tsx';
import { Markdown } from './markdown.tsx';
import { nextDate } from './state/outbox.ts';

const WORDS = { granted: 'Approved', denied: 'Denied', expired: 'Not answered in time', cancelled: 'Withdrawn' };
const TONES = { granted: 'good', denied: 'bad', expired: 'plain', cancelled: 'plain' } as const;
const LONGEST_TIMER_MS = 2 ** 31 - 1;

const runOf = ({ content }: NostrEvent): string => JSON.parse(content).run_id;

/** A workflow's answer is an event of its own, and a run can also end without one. An agent edits its request. */
function useDecision(request: NostrEvent, approval: Approval): Partial<Decision> {
  const [decision, setDecision] = useState<Partial<Decision>>({});
  useEffect(() => {
    const end = (outcome: Decision['outcome']): void => setDecision((known) => (known.outcome ? known : { outcome }));
    const waitMs = (approval.expires - client.now()) * 1000;
    const timer = waitMs < LONGEST_TIMER_MS ? setTimeout(end, Math.max(0, waitMs), 'expired') : undefined;
    const here = { '#h': [tagValue(request, 'h') ?? ''] };
    const filters = (): Parameters<typeof client.query> => [
      { ...here, kinds: [Kind.approvalGranted, Kind.approvalDenied], '#d': [approval.id] },
      {
        ...here,
        kinds: [Kind.runCancelled],
        '#d': [JSON.parse(request.content).workflow_id],
        since: request.created_at,
        until: approval.expires,
        limit: 50,
      },
    ];
    const event = (each: NostrEvent): void => {
      if (each.kind !== Kind.runCancelled) setDecision(outcomeOf(each) ?? {});
      else if (runOf(each) === runOf(request)) end('cancelled');
    };
    const stop = request.kind === Kind.approvalRequested ? client.subscribe(filters, { event }) : undefined;
    return () => {
      clearTimeout(timer);
      stop?.();
    };
  }, [request.id]);
  return approval.outcome ? approval : decision;
}

export function ApprovalCard({ request, approval }: { request: NostrEvent; approval: Approval }): JSX.Element {
  const { title, approvers, expires } = approval;
  const { outcome, by } = useDecision(request, approval);
  const [answered, setAnswered] = useState(false);
  const mayAnswer = !!me.value && (approvers.length === 0 || approvers.includes(me.value));
  const answer = (granted: boolean) => async (): Promise<void> => {
    await client.publish({ ...answerOf(request, granted), created_at: nextDate() });
    setAnswered(true);
  };
  // A command is for the approver to read exactly as it would be run.
  const asked = request.kind === Kind.approvalRequested ? <Markdown text={title} /> : <pre>{title}</pre>;
  return (
    <div class={`approval ${outcome ? TONES[outcome] : 'warn'}`}>
      <strong>Approval needed</strong>
      {asked}
      <div class="row">
        {outcome ? (
          <Badge tone={TONES[outcome]}>{by ? `${WORDS[outcome]} by ${nameOf(by)}` : WORDS[outcome]}</Badge>
        ) : (
          <>
            {mayAnswer && !answered && (
              <>
                <Button tone="primary" onClick={answer(true)}>
                  Approve
                </Button>
                <Button onClick={answer(false)}>Deny</Button>
              </>
            )}
            <small role="status">
              {answered
                ? 'Your answer was sent.'
                : `${approvers.map(nameOf).join(' or ') || 'Any member of the channel'} can answer`}
              {!answered && expires > 0 && (
                <>
                  {' '}
                  until <Time at={expires} brief />
                </>
              )}
            </small>
          </>
        )}
      </div>
    </div>
  );
}
