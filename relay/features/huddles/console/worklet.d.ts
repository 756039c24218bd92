/** The build copies such a file, and gives its address. */
declare module '*.worklet.js' {
  const address: string;
  export default address;
}
