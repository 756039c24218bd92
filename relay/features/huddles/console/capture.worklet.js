// Runs on the audio thread, and hands the microphone's samples to the page in frames of 20 ms.
const FRAME = 960;

registerProcessor(
  'capture',
  class extends AudioWorkletProcessor {
    frame = new Float32Array(FRAME);
    filled = 0;

    process([[samples = []]]) {
      for (const sample of samples) {
        this.frame[this.filled++] = sample;
        if (this.filled < FRAME) continue;
        this.port.postMessage(this.frame);
        this.filled = 0;
      }
      return true;
    }
  },
);
