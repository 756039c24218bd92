// The Fetch standard has it, and TypeScript's DOM library does not. The relay's files are checked here for their methods' types.
interface RequestInit {
  duplex?: 'half';
}
