import type { JSX } from 'preact';
import { refresh } from '../../../console/app/client/community.ts';
import { Copy, counted } from '../../../console/app/ui/data.tsx';
import { Ask, Button, Danger, Field, Form, type Values } from '../../../console/app/ui/forms.tsx';
import { useMethod } from '../../../console/app/ui/listing.tsx';
import { Await, Card, Page } from '../../../console/app/ui/page.tsx';

const DAY = 86_400;

export function Payments(): JSX.Element {
  const state = useMethod('getpayments');
  const disconnect = (): Promise<true> => state.change('disconnectwallet').then(refresh);
  const sell = ({ sats, days }: Values): Promise<true> =>
    state.change('setprice', { sats: Number(sats), seconds: Math.round(Number(days) * DAY) }).then(refresh);
  return (
    <Page title="Payments" lead="Sell memberships for Lightning payments, straight into your own wallet.">
      <Await for={state}>
        {({ wallet, price, openInvoices }) => (
          <>
            <Card
              title="Wallet"
              lead={wallet ? `Connected through ${wallet.relays?.join(', ')}.` : 'None is connected.'}
            >
              <div class="row">
                <Ask
                  button={wallet ? 'Replace' : 'Connect a wallet'}
                  title="Connect a wallet"
                  submit="Connect"
                  prominent={!wallet}
                  onSubmit={({ uri }) => state.change('connectwallet', uri)}
                >
                  <Field
                    label="Connection string"
                    name="uri"
                    type="password"
                    hint="It starts with nostr+walletconnect://. Let it make and look up invoices, and nothing else."
                    required
                  />
                </Ask>
                {wallet && (
                  <Danger verb="Disconnect" what="the wallet" submit="Stop selling and disconnect" run={disconnect} />
                )}
              </div>
            </Card>
            {wallet && (
              <Card title="Price" lead={`${counted(openInvoices, 'invoice is', 'invoices are')} waiting to be paid.`}>
                <Form
                  submit={price ? 'Save' : 'Start selling'}
                  onSubmit={sell}
                  beside={price && <Button onClick={() => state.change('setprice').then(refresh)}>Stop selling</Button>}
                >
                  <Field label="Price in sats" name="sats" type="number" initial={String(price?.sats ?? '')} required />
                  <Field
                    label="Term in days"
                    name="days"
                    initial={String((price?.seconds ?? 30 * DAY) / DAY)}
                    required
                  />
                </Form>
                {price && <Copy label="Link for buyers" text={`${location.origin}/#/pay`} />}
              </Card>
            )}
          </>
        )}
      </Await>
    </Page>
  );
}
