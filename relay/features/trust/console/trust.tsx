import type { JSX } from 'preact';
import { formatNumber, Table } from '../../../console/app/ui/data.tsx';
import { Field, Form } from '../../../console/app/ui/forms.tsx';
import { useMethod } from '../../../console/app/ui/listing.tsx';
import { Await, Card, Notice, Page } from '../../../console/app/ui/page.tsx';

export function Trust(): JSX.Element {
  const trust = useMethod('gettrust');
  return (
    <Page title="Web of trust" lead="Let the people whom your members follow post here, without making them members.">
      <Await for={trust}>
        {({ depth, mode, admitted }) => (
          <>
            {mode !== 'curated' && <Notice tone="warn">This counts only while the community is curated.</Notice>}
            <Card title="Depth">
              <Form submit="Save" done="Saved" onSubmit={(to) => trust.change('settrustdepth', Number(to.depth))}>
                <Field
                  label="Follows from a member"
                  name="depth"
                  type="number"
                  initial={String(depth)}
                  hint="0 turns it off. 1 admits those whom a member follows, and 2 also those whom they follow."
                  required
                />
              </Form>
            </Card>
            <Card title="Who is admitted">
              <Table
                rows={admitted.map((keys, i) => ({ follows: i + 1, keys }))}
                none="Nobody"
                columns={{ 'Follows away': ({ follows }) => follows, Keys: ({ keys }) => formatNumber(keys) }}
              />
            </Card>
          </>
        )}
      </Await>
    </Page>
  );
}
