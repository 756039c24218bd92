import MarkdownIt, { type Token } from 'markdown-it';

/** In a chat a line break is meant, and an indent or a line of dashes is not markup. An image would tell its host who reads it. */
const parser = new MarkdownIt({ html: false, linkify: true, breaks: true }).disable([
  'code',
  'image',
  'lheading',
  'reference',
]);
parser.validateLink = (url): boolean => /^(https?:\/\/|mailto:)/i.test(url);
parser.linkify.set({ fuzzyLink: false });

export const parse = (text: string): Token[] => parser.parse(text, {});
