// TensorFlow.js's NMS, and the few lines that let detspec call it.
//
//   npm install --no-package-lock --prefix examples/node
//   detspec verify nms --command "node examples/node/nms.js"

const readline = require("node:readline");
const tf = require("@tensorflow/tfjs-core");
require("@tensorflow/tfjs-backend-cpu");

tf.enableProdMode(); // no advice about faster backends

const tensor = ({ data, shape }) => tf.tensor(data.flat(), shape, "float32");

function nms({ boxes, scores, iou_threshold }) {
  if (boxes.dtype !== "float32") throw new Error("TensorFlow.js computes in float32");
  // It names the corners y1, x1, y2, x2. Swapping x and y changes no IoU.
  const everyBox = boxes.shape[0];
  return tf.tidy(() =>
    tf.image.nonMaxSuppression(tensor(boxes), tensor(scores), everyBox, iou_threshold).arraySync(),
  );
}

readline.createInterface({ input: process.stdin }).on("line", (line) => {
  const { id, input } = JSON.parse(line);
  try {
    console.log(JSON.stringify({ id, output: nms(input) }));
  } catch (error) {
    console.log(JSON.stringify({ id, error: error.message }));
  }
});
