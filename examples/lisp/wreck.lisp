; Two compiled functions and an interpreted one are at work when the heap is wrecked.
(defun count-down (n seen)
  (if (< 0 n)
      (count-down (+ n -1) (cons n seen))
      (finish seen (quote done))))

(defun finish (seen why)
  (wreck))

(defun start (n)
  (count-down n nil))

(compile (quote count-down))
(compile (quote start))
(start 2)
