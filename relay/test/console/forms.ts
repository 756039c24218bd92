import type { Locator, Page } from 'playwright-core';
import { press } from '../support/browser.ts';
import type { Person } from '../workspace/team.ts';

export const row = (page: Page | Locator, text: string) => page.getByRole('row').filter({ hasText: text });

export const dialogOf = (page: Page) => page.getByRole('dialog').last();

/** Fills in fields by their labels. A menu takes a value, a box `true`, and `{pick}` is someone's name. */
export async function fillIn(within: Page | Locator, fields: Record<string, string | boolean | { pick: string }>) {
  for (const [label, value] of Object.entries(fields)) {
    const field = within.getByLabel(label, { exact: true });
    if (typeof value === 'boolean') await field.setChecked(value);
    else if (typeof value === 'object') {
      await field.fill(value.pick.slice(0, 2));
      await within.getByRole('button', { name: value.pick }).click();
    } else if (await field.evaluate(({ tagName }) => tagName === 'SELECT')) await field.selectOption(value);
    else await field.fill(value);
  }
}

/** Opens a button's dialog and submits it. With `refusal`, it expects that and cancels. */
export async function ask(
  within: Page | Locator,
  button: string,
  fields: Parameters<typeof fillIn>[1] = {},
  refusal?: string,
) {
  const page = 'page' in within ? within.page() : within;
  await press(within, button);
  const dialog = page.getByRole('dialog');
  await fillIn(dialog, fields);
  await dialog.locator('[type=submit]').click();
  if (refusal) {
    await dialog.getByRole('alert').getByText(refusal).waitFor();
    await press(dialog, 'Cancel');
  }
  await dialog.waitFor({ state: 'detached' }).catch(async (cause) => {
    throw new Error(await dialog.innerText(), { cause });
  });
}

/** Gives each a profile with the name of their property. */
export const name = (people: Record<string, Person>) =>
  Promise.all(Object.entries(people).map(([given, person]) => person.post(0, [], JSON.stringify({ name: given }))));

export const visit = (page: Page, place: string) => page.evaluate(`location.hash = ${JSON.stringify(`#/${place}`)}`);
