import { expect, test } from 'vitest';
import { FEATURES } from '../../relay.ts';
import { readSettings } from '../settings.ts';
import { chooseConsumers, consumerNames } from './catalogue.ts';

function chosen(MERIDIAN_CONSUMERS: string) {
  const settings = readSettings({ MERIDIAN_CONSUMERS });
  return chooseConsumers(FEATURES, settings, settings.consumers).consumers.map(({ name }) => name);
}

test('a list names consumers to run, or to leave out', () => {
  const all = consumerNames(FEATURES, readSettings({}));
  expect(chosen('')).toEqual(all);
  expect(chosen('none')).toEqual([]);
  expect(chosen('search')).toEqual(['search']);
  expect(chosen('-search, -audit')).toEqual(all.filter((name) => !['search', 'audit'].includes(name)));
  expect(chosen('search,-audit')).toEqual(['search']);
  expect(() => chosen('-serach')).toThrow('There is no consumer named');
});
