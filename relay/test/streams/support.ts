import { EVENTUALLY } from '../support/acceptance.ts';

export const SOON = { ...EVENTUALLY, interval: 10 };
