# @package _global_
out: runs/explained
table: null          # a CSV or xlsx file
target: null         # its column with the outcome, which has two classes
positive: null       # the class to predict; by default 1, yes or true, or else the rarer one
ignore: []           # columns to leave out
categorical: []      # columns whose numbers are codes
patient_column: null # keeps one patient's rows on one side of every split
models: [logistic, svm, forest, xgboost, mlp, bart]
repeats: 100         # splits, taken in turn from rounds of cross-validation
folds: 10
feature_sets: {}     # to compare, by patterns: +feature_sets.flow=['*wss*','*osi*']
seed: 0
