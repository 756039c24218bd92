import type { JSX } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import type { Price } from '../../../../subsystems/payments/index.ts';
import { information, myGrants, myRole, refresh } from '../../../console/app/client/community.ts';
import { request, signed } from '../../../console/app/client/http.ts';
import { useLoad } from '../../../console/app/client/load.ts';
import { Copy, counted, Qr, Time } from '../../../console/app/ui/data.tsx';
import { Button } from '../../../console/app/ui/forms.tsx';
import { Card, Empty, Notice, Page } from '../../../console/app/ui/page.tsx';
import { WithKey } from '../../../console/app/visitor/sign-in.tsx';
import type { ShownInvoice } from '../routes.ts';
import { termInWords } from '../term.ts';

interface WebLn {
  enable(): Promise<void>;
  sendPayment(bolt11: string): Promise<unknown>;
}

interface Fees {
  fees?: { subscription: { amount: number; period: number }[] };
}

const POLL_MS = 1500;

export function priceIn(document: object | undefined): Price | undefined {
  const fee = (document as Fees | undefined)?.fees?.subscription[0];
  return fee && { sats: fee.amount / 1000, seconds: fee.period };
}

const inWords = ({ sats, seconds }: Price): string => `${counted(sats, 'sat')} for ${termInWords(seconds)}`;

const membership = () =>
  myGrants.value.find(({ channel, role }) => channel === null && role === myRole.value && role !== 'guest');

function Waiting({ invoice, ended }: { invoice: ShownInvoice; ended(): void }): JSX.Element {
  const { webln } = window as { webln?: WebLn };
  const look = async (): Promise<void> => {
    const { open } = await request<{ open: boolean }>(`/api/invoices/${invoice.id}`);
    if (open) return;
    await refresh();
    ended();
  };
  // A balancer answers with errors while a pod is replaced, and the page must go on asking.
  useLoad(() => look().catch(() => undefined), [invoice.id], POLL_MS);
  const [expired, setExpired] = useState(false);
  useEffect(() => {
    const timer = setTimeout(setExpired, Math.min(Date.parse(invoice.expires) - Date.now(), 2 ** 30), true);
    return () => clearTimeout(timer);
  }, []);
  if (expired) {
    return (
      <Notice tone="warn">
        <span>The invoice has expired. If you paid it, your membership will still arrive.</span>
        <Button onClick={ended}>Start again</Button>
      </Notice>
    );
  }
  return (
    <Card title={`Pay ${inWords(invoice)}`} lead="Scan the invoice with a Lightning wallet, or copy it.">
      <Qr text={`lightning:${invoice.bolt11}`.toUpperCase()} />
      <Copy label="Invoice" text={invoice.bolt11} />
      <div class="row">
        {webln && (
          <Button tone="primary" onClick={() => webln.enable().then(() => webln.sendPayment(invoice.bolt11))}>
            Pay with the browser's wallet
          </Button>
        )}
        <a class="button" href={`lightning:${invoice.bolt11}`}>
          Open in a wallet
        </a>
      </div>
      <Notice>
        <span>
          Waiting for your payment, until <Time at={invoice.expires} brief />. It counts even if you close this page.
        </span>
      </Notice>
    </Card>
  );
}

export function Pay(): JSX.Element {
  const [invoice, setInvoice] = useState<ShownInvoice>();
  const price = priceIn(information.value);
  const held = membership();
  const order = async (): Promise<void> => setInvoice(await signed<ShownInvoice>('POST', '/api/invoices'));
  return (
    <Page title="Membership" lead={price && `It costs ${inWords(price)}.`} layout="narrow">
      {held && (
        <Notice tone="good">
          <span>
            You are a member{held.until && ' until '}
            {held.until && <Time at={held.until} />}.
          </span>
          <a href="#/channels">Go to the channels</a>
        </Notice>
      )}
      {invoice ? (
        <Waiting key={invoice.id} invoice={invoice} ended={() => setInvoice(undefined)} />
      ) : !price ? (
        <Empty title="This community sells no membership." />
      ) : (
        held?.until !== null && (
          <WithKey submit={held ? `Add ${termInWords(price.seconds)}` : 'Get an invoice'} onSubmit={order} />
        )
      )}
    </Page>
  );
}
