crdlift:
  # Without this, v1alpha1 would stay served: the hook can't see every client of it.
  retired: [widgets.example.com/v1alpha1]
