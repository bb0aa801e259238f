"""The compact method: few, wide rules that hold on new samples."""
